"""What every kernel is, and how kernels combine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from rkhs_fast.aliases import Array
from rkhs_fast.data.parameters import checked_number
from rkhs_fast.data.rows import Pool
from rkhs_fast.kernels.expression import Expression, number
from rkhs_fast.kernels.geometry import Frame, middle_of
from rkhs_fast.kernels.support import Extent, Support


class Kernel(ABC):
    """A positive definite function k(x, y).

    >>> from rkhs_fast.kernels import Gaussian, Linear
    >>> 2 * Gaussian(1.0) + Linear()
    2.0 * Gaussian(bandwidth=1.0) + Linear()
    """

    # Makes `numpy_scalar * kernel` reach `__rmul__`.
    __array_ufunc__ = None

    @abstractmethod
    def expression(self, frame: Frame) -> Expression:
        """k(x, y), as arithmetic on geometries."""

    @property
    def is_stationary(self) -> bool:
        """Whether k depends on x − y alone."""
        return False

    @property
    def has_shift_invariant_mmd(self) -> bool:
        """Whether moving the origin only adds terms g(x) + g(y), which cancel in an MMD."""
        return self.is_stationary

    @property
    def ceiling(self) -> float | None:
        """A number K with 0 ≤ k(x, y) ≤ K everywhere, or None if none is known."""
        return None

    @property
    def linear_factor(self) -> float | None:
        """c, if k(x, y) = c·⟨x, y⟩. The points are then its features, up to that scale."""
        return None

    @property
    def support(self) -> Support:
        """Where the spectrum lies. A subclass may have another formula, so it inherits none."""
        return self._support() if "_support" in vars(type(self)) else Kernel._support(self)

    def _support(self) -> Support:
        return Support(Extent.UNKNOWN)

    def origin_for(self, points: Pool) -> Array | float:
        """The points' centre, if measuring from there leaves the MMD and HSIC unchanged.

        Far from the origin, a linear or energy kernel's huge terms would cancel to no digits.
        """
        return middle_of(points) if self.has_shift_invariant_mmd and not self.is_stationary else 0.0

    def centred_expression(self, points: Pool, *others: Array) -> Expression:
        """`expression`, measured from `origin_for(points)`."""
        return self.expression(Frame((points, *others), self.origin_for(points)))

    def map_terms(self, function: Callable[[Kernel], Kernel]) -> Kernel:
        """The same sums, products and scalings, of `function` applied to each basic kernel."""
        return function(self)

    @property
    def terms(self) -> tuple[Kernel, ...]:
        """The basic kernels that this one is made of."""
        return (self,)

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> Kernel:
        """Accept the 0 that the built-in `sum` starts from."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product(self, other)
        if isinstance(other, Real):
            return Scaled(self, other)
        return NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Kernel:
        return Scaled(self, 1 / checked_number(divisor, "a kernel's divisor"))

    def _store(self, field: str, value: Any) -> None:
        """Replace a field of a frozen kernel by its checked form, during construction."""
        object.__setattr__(self, field, value)


def require_kernel(kernel: object) -> Kernel:
    """Return `kernel` if it is one, or say what a kernel looks like."""
    if isinstance(kernel, Kernel):
        return kernel
    raise TypeError(
        f"kernel must be an object from rkhs_fast.kernels, such as Gaussian(), not {kernel!r}"
    )


@dataclass(frozen=True)
class Constant(Kernel):
    """k(x, y) = value.

    Args:
        value: At least 0.
    """

    value: float = 1.0

    def __post_init__(self) -> None:
        self._store("value", checked_number(self.value, "value", zero_allowed=True))

    def expression(self, frame: Frame) -> Expression:
        return number(self.value)

    @property
    def ceiling(self) -> float:
        return self.value

    @property
    def is_stationary(self) -> bool:
        return True

    def _support(self) -> Support:
        return Support(Extent.ZERO) if self.value else Support(Extent.EMPTY, frozenset())


@dataclass(frozen=True, repr=False)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    @property
    def is_stationary(self) -> bool:
        return self.left.is_stationary and self.right.is_stationary

    def map_terms(self, function: Callable[[Kernel], Kernel]) -> Kernel:
        return type(self)(self.left.map_terms(function), self.right.map_terms(function))

    @property
    def terms(self) -> tuple[Kernel, ...]:
        return self.left.terms + self.right.terms


class Sum(_Pair):
    """`left + right`.

    Args:
        left, right: The kernels to add.
    """

    def expression(self, frame: Frame) -> Expression:
        return self.left.expression(frame) + self.right.expression(frame)

    @property
    def ceiling(self) -> float | None:
        left, right = self.left.ceiling, self.right.ceiling
        return None if left is None or right is None else left + right

    @property
    def has_shift_invariant_mmd(self) -> bool:
        return self.left.has_shift_invariant_mmd and self.right.has_shift_invariant_mmd

    def __repr__(self) -> str:
        return f"{self.left!r} + {self.right!r}"

    @property
    def linear_factor(self) -> float | None:
        left, right = self.left.linear_factor, self.right.linear_factor
        return left and right and left + right

    def _support(self) -> Support:
        return self.left.support.of_sum(self.right.support)


class Product(_Pair):
    """`left * right`.

    Args:
        left, right: The kernels to multiply.
    """

    def expression(self, frame: Frame) -> Expression:
        return self.left.expression(frame) * self.right.expression(frame)

    @property
    def ceiling(self) -> float | None:
        left, right = self.left.ceiling, self.right.ceiling
        return None if left is None or right is None else left * right

    def __repr__(self) -> str:
        return f"{_as_factor(self.left)} * {_as_factor(self.right)}"

    def _support(self) -> Support:
        return self.left.support.of_product(self.right.support)


@dataclass(frozen=True, repr=False)
class Scaled(Kernel):
    """`factor * kernel`, for a positive factor.

    Args:
        kernel: The kernel to scale.
        factor: The number that multiplies it.
    """

    kernel: Kernel
    factor: float

    def __post_init__(self) -> None:
        self._store("factor", checked_number(self.factor, "a kernel's factor"))

    def expression(self, frame: Frame) -> Expression:
        return self.factor * self.kernel.expression(frame)

    @property
    def ceiling(self) -> float | None:
        return None if self.kernel.ceiling is None else self.factor * self.kernel.ceiling

    @property
    def is_stationary(self) -> bool:
        return self.kernel.is_stationary

    @property
    def has_shift_invariant_mmd(self) -> bool:
        return self.kernel.has_shift_invariant_mmd

    def map_terms(self, function: Callable[[Kernel], Kernel]) -> Kernel:
        return replace(self, kernel=self.kernel.map_terms(function))

    @property
    def terms(self) -> tuple[Kernel, ...]:
        return self.kernel.terms

    def __repr__(self) -> str:
        return f"{self.factor!r} * {_as_factor(self.kernel)}"

    @property
    def linear_factor(self) -> float | None:
        return self.kernel.linear_factor and self.factor * self.kernel.linear_factor

    def _support(self) -> Support:
        return self.kernel.support


def _as_factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, Sum) else repr(kernel)
