"""How much each view counts: the prior odds that it is the one to show a difference.

They decide where the test's power goes, and have no bearing on its level. bench/test_power.py
measures the result.
"""

from __future__ import annotations

import math

from rkhs_fast.aliases import Array
from rkhs_fast.inference.views.evidence import added

# These two are shared out among the columns. What is "odd" is absent from most clean columns, so
# a large weight on it costs little.
OF_VALUES = {
    "odd": 25,
    "tail": 3,
    "half": 20,
    "flank": 4,
    "window": 0.5,
    "shift": 4,
    "scale": 0.3,
    "chi-square": 1,
    "pair of values": 3,
    "all groups": 2,
    "one group": 4,
    "any group": 0.5,
}
OF_RESIDUALS = {
    "odd": 10,
    "tail": 5,
    "half": 0.3,
    "flank": 0.3,
    "window": 0.5,
    "shift": 1,
    "scale": 1,
    "chi-square": 0.7,
    "pair of values": 1,
}
OF_CORRELATIONS = 2.0
OF_TWO_VALUES = 0.2
"""A flag's share, beside 1 for any other column: one-hot tables have many of them."""

_OF_ROWS = {
    "means": 2.5,
    "whitened means": 1,
    "additive means": 0.6,
    "equal rows, all groups": 0.5,
    "equal rows, one group": 0.5,
    "equal rows, any group": 0.5,
    "nearly equal rows, all groups": 0.5,
    "nearly equal rows, one group": 0.3,
    "nearly equal rows, any group": 0.3,
    "close rows, all groups": 0.5,
    "close rows, one group": 0.2,
    "close rows, any group": 0.2,
    "nearby rows, all groups": 0.7,
    "nearby rows, one group": 0.2,
    "nearby rows, any group": 0.2,
}
_OF_KERNELS = {
    "wide kernel": 1,
    "regularised wide kernel": 1.5,
    "whitened wide kernel": 0.3,
    "narrow kernel": 0.3,
    "regularised narrow kernel": 0.5,
    "whitened narrow kernel": 2.5,
}


def of_rows(columns: int) -> dict[str, float]:
    """In few columns a kernel sees nearly all that the other views do, so it counts for more."""
    gain = 2 + 256 / columns**3
    return _OF_ROWS | {name: gain * weight for name, weight in _OF_KERNELS.items()}


def weighted(evidence: dict[str, Array], weights: dict[str, float], share: float = 1) -> Array:
    return added(each + math.log(share * weights[name]) for name, each in evidence.items())
