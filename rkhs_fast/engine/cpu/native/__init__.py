"""Making machine code with Numba: the host, the disk cache, pointers and vector arithmetic."""
