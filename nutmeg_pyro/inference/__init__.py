"""Tensor layout, fitting and posteriors. Nothing here knows a particular model."""
