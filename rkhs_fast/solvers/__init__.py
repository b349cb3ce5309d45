"""Optimisation on top of the engine. Nothing here checks user input."""
