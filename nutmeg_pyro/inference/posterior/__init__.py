"""What a fit believes, and the questions asked of it."""
