"""Labelled tables, imputation, saving and loading."""
