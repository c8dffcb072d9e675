"""What a model is: its sites, what each depends on, and how to run it at given values."""
