"""Choosing columns by their HSIC with a target."""
