"""Losses L(y, t) of predicting t for the target y, and the predictions that minimise them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.samples import ROUNDING, as_points


@dataclass(frozen=True)
class Loss:
    """Called on targets and predictions of one shape. Either may be a single number.

    Args:
        name: What messages call it.
        formula: Gives L(y, t) for arrays of targets y and predictions t.
        minimiser: For (y, chances), gives the t of least Σⱼ chances[i, j]·L(y[j], t) in each row i.
        needs_signs: Whether the targets must be −1 and 1.
    """

    name: str
    formula: Callable[[Array, Array], Data] = field(repr=False)
    minimiser: Callable[[Array, Array], Array] = field(repr=False)
    needs_signs: bool = field(default=False, repr=False)

    def __call__(self, y: Data, t: Data) -> Array:
        y, t = _checked(y, "y"), _checked(t, "t")
        if y.ndim and t.ndim and y.shape != t.shape:
            raise ValueError(f"y has shape {y.shape} but t has shape {t.shape}: they must be equal")
        return self.broadcast(y, t)

    def broadcast(self, y: Array, t: Array) -> Array:
        """The losses of finite arrays whose shapes broadcast."""
        if self.needs_signs and (others := y[np.abs(y) != 1]).size:
            raise ValueError(f"the {self.name} loss needs labels of -1 and 1, not {others[0]:g}")
        return np.asarray(self.formula(y, t), np.float64)


def _checked(data: Data, argument: str) -> Array:
    shape = np.shape(data)
    return as_points(data if len(shape) in (1, 2) else np.ravel(data), argument)[0].reshape(shape)


def _is_wrong(y: Array, t: Array) -> Data:
    """For labels of −1 and 1, t is a score. For any others it is a label."""
    if (np.abs(y) == 1).all():
        return (y > 0) != (t > 0)
    # A sample may lack a class, so an unseen whole number passes for one.
    is_label = np.isin(t, y) | ((t % 1 == 0) & (t >= min(y.min(), 0)))
    if not is_label.all():
        raise ValueError(
            f"the prediction {t[~is_label][0]:g} is not a label: under the zero_one loss, "
            "a score needs labels of -1 and 1"
        )
    return y != t


def _mode(y: Array, chances: Array) -> Array:
    return np.asarray(y[chances.argmax(axis=1)])


def _mean(y: Array, chances: Array) -> Array:
    return np.asarray((chances * y).sum(axis=1))


def _median(y: Array, chances: Array) -> Array:
    """The middle of the medians, where there are several."""
    order, slack = np.argsort(y), ROUNDING * len(y)
    below = chances[:, order].cumsum(axis=1)
    low, high = (y[order[(below >= half).argmax(axis=1)]] for half in (0.5 - slack, 0.5 + slack))
    return np.asarray((low + high) / 2)


def _majority(y: Array, chances: Array) -> Array:
    return np.asarray(np.sign(_mean(y, chances)))


squared = Loss("squared", lambda y, t: (y - t) ** 2, _mean)
absolute = Loss("absolute", lambda y, t: np.abs(y - t), _median)
hinge = Loss("hinge", lambda y, t: np.maximum(1 - y * t, 0), _majority, needs_signs=True)
zero_one = Loss("zero_one", _is_wrong, _mode)
# This loss has no least value, so its minimiser is taken among predictions within ±1.
linear = Loss("linear", lambda y, t: -2 * y * t, _majority, needs_signs=True)

_BY_NAME = {loss.name: loss for loss in (squared, absolute, hinge, zero_one, linear)}


def as_loss(loss: Loss | str) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if not isinstance(loss, str) or loss not in _BY_NAME:
        raise ValueError(f"loss must be one of {', '.join(_BY_NAME)}, not {loss!r}")
    return _BY_NAME[loss]
