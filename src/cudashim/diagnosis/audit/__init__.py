"""Judging a finished build by its dependency data."""
