"""Readers, validation and the synthetic generator. Nothing here knows Pyro."""
