"""What the raw answers show about each annotator. No model has a say in it."""
