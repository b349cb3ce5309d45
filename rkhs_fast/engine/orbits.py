"""Rows in orbits of up to 48, and the shifts that permute the rows within each.

The shifts form the group Z₃ × Z₂⁴: position 16p + q moves to 16((p + p′) mod 3) + (q xor q′).
A cross-correlation over that group needs only additions and a 3 × 3 product, so all 48 × 48 pairs
of shifts of a tile cost about as much as computing it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

RUN = 16
"""The positions that the xor part of a shift mixes."""
ORBIT = 3 * RUN
_POSITIONS = np.arange(ORBIT)
SHIFTED = (_POSITIONS[:, None] // 16 + _POSITIONS // 16) % 3 * 16 + (
    _POSITIONS[:, None] ^ _POSITIONS
) % 16
"""Where each position goes, indexed [shift, position]."""


def orbit_sizes(count: int) -> NDArray[np.int64]:
    """Full orbits, and the remaining rows in powers of two, which smaller shifts keep apart."""
    full, rest = divmod(count, ORBIT)
    return np.array([ORBIT] * full + [size for size in (32, 16, 8, 4, 2, 1) if rest & size])


def random_shifts(
    sizes: NDArray[np.int64], count: int, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """Shifts that keep each orbit's rows in its first `size` positions, indexed [orbit, draw]."""
    choices = np.where(sizes == ORBIT, ORBIT, np.minimum(sizes, 16)).astype(np.uint8)
    return rng.integers(ORBIT, size=(len(sizes), count), dtype=np.uint8) % choices[:, None]
