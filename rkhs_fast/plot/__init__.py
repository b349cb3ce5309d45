"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the Axes.

Names, labels and classes are shown as they are: a `$` in them starts no formula.
"""

try:
    import matplotlib.axes  # noqa: F401
except ImportError as error:
    raise ImportError(
        "plots need matplotlib: pip install matplotlib, which is the extra 'plot'"
    ) from error

from rkhs_fast.plot.canvas import PLAIN as PLAIN
from rkhs_fast.plot.evidence import null_distribution, spectrum
from rkhs_fast.plot.regions import decision_boundary
from rkhs_fast.plot.witnesses import witness

__all__ = ["decision_boundary", "null_distribution", "spectrum", "witness"]
