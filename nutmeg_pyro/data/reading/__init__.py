"""From the files that people have to one long table of annotations."""
