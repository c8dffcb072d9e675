"""The loop, when it stops, where it starts, and the choice among variants."""
