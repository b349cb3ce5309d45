"""Kernels that have a bandwidth, and what can be done to bandwidths."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.data.parameters import checked_count, checked_number
from rkhs_fast.kernels.base import Kernel
from rkhs_fast.runtime.containers import on_host

type Bandwidth = Any
"""A positive number, one for each column, or "median"."""

_SMALLEST_BANDWIDTH = 1e-300  # its reciprocal must stay finite


class Stationary(Kernel):
    """A kernel with a bandwidth.

    Attributes:
        bandwidth: The unit of t = (x − y) / bandwidth. A positive number, one for each column, or
            "median" for the value that `resolve_kernel` finds in the data.
    """

    bandwidth: Bandwidth
    norm: ClassVar[int] = 2
    """The median rule measures distances in this p-norm."""
    is_non_negative: ClassVar[bool] = True
    is_separable: ClassVar[bool] = False
    """Whether k is a product of one factor for each column."""

    def __post_init__(self) -> None:
        self._store("bandwidth", _checked_bandwidth(on_host(self.bandwidth, "bandwidth")))

    @property
    def is_stationary(self) -> bool:
        return True

    @property
    def ceiling(self) -> float | None:
        return 1.0 if self.is_non_negative else None

    def __str__(self) -> str:
        """The repr, with the bandwidth rounded and a long list of them cut short."""
        if isinstance(self.bandwidth, str):
            return repr(self)
        values = [f"{value:.4g}" for value in np.ravel(self.bandwidth)[:4]]
        text = values[0]
        if isinstance(self.bandwidth, tuple):
            text = f"({', '.join(values if len(self.bandwidth) <= 4 else [*values[:3], '...'])})"
        return repr(self).replace(f"bandwidth={self.bandwidth!r}", f"bandwidth={text}")

    def draw_frequencies(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        """Draw rows from the spectrum at a bandwidth of 1."""
        raise ValueError(f"the spectrum of {self} is not known")

    def log_spectral_density(self, frequencies: Array) -> Array:
        """The logarithm of the spectrum's density at each row, at a bandwidth of 1."""
        raise ValueError(f"the spectrum of {self} is not known")

    def spectral_density(self, frequencies: Array) -> Array:
        """The spectrum's density at each row, at the kernel's own bandwidth."""
        bandwidths = np.broadcast_to(self.bandwidth, frequencies.shape[1])
        # In many columns, the two factors may each be out of range while their product is not.
        with np.errstate(over="ignore", divide="ignore"):
            log = self.log_spectral_density(frequencies * bandwidths)
            return np.asarray(np.exp(log + np.log(bandwidths).sum()))

    def _scale(self, factor: float = 1.0) -> Array | float:
        """factor / bandwidth. A constant folded in here costs nothing for each pair."""
        if isinstance(self.bandwidth, float):
            return factor / self.bandwidth
        return factor / np.array(self.bandwidth, np.float64)


def is_data_driven(kernel: Kernel) -> bool:
    """Whether some bandwidth in the kernel is still "median"."""
    return any(getattr(term, "bandwidth", None) == "median" for term in kernel.terms)


def dimension_of(kernel: Kernel, dim: int) -> int:
    """Check `dim`. Bandwidths for each column replace the default of 1 by their number."""
    dim = checked_count(dim, "dim")
    bandwidths = [getattr(term, "bandwidth", None) for term in kernel.terms]
    counts = [len(each) for each in bandwidths if isinstance(each, tuple)]
    dim = counts[0] if counts and dim == 1 else dim
    if wrong := [count for count in counts if count != dim]:
        raise ValueError(f"the kernel has {wrong[0]} bandwidths, for {dim} columns")
    return dim


def map_bandwidths(kernel: Kernel, function: Callable[[Bandwidth], Bandwidth]) -> Kernel:
    """The same kernel, with `function` applied to each bandwidth."""

    def change(term: Any) -> Any:
        has_one = isinstance(term, Stationary)
        return replace(term, bandwidth=function(term.bandwidth)) if has_one else term

    return kernel.map_terms(change)


def restricted_to(kernel: Kernel, columns: Sequence[int]) -> Kernel:
    """The kernel that sees only some of the columns, each at the bandwidth that it had."""
    return map_bandwidths(kernel, lambda h: [h[at] for at in columns] if type(h) is tuple else h)


def _checked_bandwidth(bandwidth: Bandwidth) -> float | tuple[float, ...] | str:
    if isinstance(bandwidth, str):
        if bandwidth == "median":
            return bandwidth
    elif np.ndim(bandwidth) <= 1 and len(np.ravel(bandwidth)):
        values = [checked_number(value, "bandwidth") for value in np.ravel(bandwidth).tolist()]
        if min(values) < _SMALLEST_BANDWIDTH:
            raise ValueError(f"bandwidth must be at least {_SMALLEST_BANDWIDTH}, not {min(values)}")
        return tuple(values) if np.ndim(bandwidth) else values[0]
    raise ValueError(
        f"bandwidth must be a number, one number for each column, or 'median', not {bandwidth!r}"
    )
