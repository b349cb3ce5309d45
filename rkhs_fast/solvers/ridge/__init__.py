"""Kernel ridge regression: on all rows, on a few centres, and along a path of penalties."""
