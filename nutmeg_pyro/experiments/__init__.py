"""The command-line pipeline and the paper's experiments."""
