"""Metrics, model comparison and the permutation test."""
