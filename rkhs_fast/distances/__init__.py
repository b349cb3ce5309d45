"""Distances between samples, Gram matrices, and the rules that choose a bandwidth."""
