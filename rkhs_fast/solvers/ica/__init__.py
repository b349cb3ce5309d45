"""Independent components: whitening, a coarse search, and descent on a kernel contrast."""
