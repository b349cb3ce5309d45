"""The spectrum of a function of the radius, found numerically."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.loading import importing

type Profile = Callable[[Array], Array]
"""k as a function of the distance."""

_MOST_DIMENSIONS = 10  # beyond this, the transform cancels and leaves few digits
_MOST_PANELS = 100_000
_VALUES_AT_A_TIME = 1 << 21
_MIXTURE_ERROR = 2e-3
_MOST_SPLITS = 1000
_MOST_NOISE = 1e-6  # as a share of the spectrum's peak
_LOWER_DIMENSIONS = (1, 3, 6)


def evidence(profile: Profile, dim: int) -> str:
    """A sentence on negative parts and gaps in the spectrum."""
    lead, most = "Numerical evidence, not proof:", min(dim, _MOST_DIMENSIONS)
    try:
        length = _length(profile)
    except ValueError as error:
        return f"{lead} {error}."
    # A Gaussian window blurs the spectrum, but cannot make a non-negative one negative.
    width, frequencies = 24 * length, np.arange(384) / (24 * length)

    def windowed(radii: Array) -> Array:
        return np.asarray(profile(radii) * np.exp(-0.5 * (radii / width) ** 2))

    # A negative part stays in every higher dimension, but shrinks there beside the peak.
    for each in (*(lower for lower in _LOWER_DIMENSIONS if lower < most), most):
        reach = width * (math.sqrt(each) + 6)
        coarse, fine = (
            _transform(windowed, frequencies, each, reach, length / k) for k in (1.3, 2)
        )
        if not np.isfinite([coarse, fine]).all():
            return f"{lead} the profile is not finite everywhere."
        peak, place = np.abs(fine).max(), f"in {each} dimension{'s' * (each > 1)}"
        noise = 4 * np.abs(fine - coarse).max() + 1e-9 * peak
        if fine.min() < -noise:
            return (
                f"{lead} {place} the profile's spectrum is negative near the frequency "
                f"{frequencies[fine.argmin()]:.3g} / bandwidth, so it is not positive definite "
                "there, nor in more dimensions."
            )
    if noise > _MOST_NOISE * peak:
        return (
            f"{lead} {place} the search for a negative part is inconclusive, since the error of "
            f"the profile's numerical spectrum may be {noise / peak:.2g} times its peak."
        )
    # A smooth profile's spectrum fades into the noise too, but slowly: a gap has a sharp edge.
    is_empty, is_full = fine < noise, fine > max(1e-3 * peak, 100 * noise)
    for start in np.flatnonzero(is_empty & ~np.r_[False, is_empty[:-1]]):
        stop = start + np.r_[is_empty[start:], False].argmin()
        if stop - start >= 8 and is_full[max(start - 6, 0) : stop + 6].any():
            return (
                f"{lead} {place} the profile's spectrum has a gap at frequencies from "
                f"{frequencies[start]:.3g} to {frequencies[stop - 1]:.3g} / bandwidth."
            )
    return (
        f"{lead} {place} the profile's spectrum shows no negative part and no gap at frequencies "
        f"up to {frequencies[-1]:.3g} / bandwidth."
    ) + f" That is inconclusive for {dim} dimensions." * (dim > most)


def density(profile: Profile, frequencies: Array, dim: int) -> Array:
    """The spectral density at these lengths of the frequency, without any atom at 0.

    The profile is tapered off ever farther out, until that no longer changes the result.
    """
    if dim > _MOST_DIMENSIONS:
        raise ValueError(f"a numerical spectrum needs {_MOST_DIMENSIONS} columns or fewer")
    length = _length(profile)
    top, far, farther = profile(np.array([0, 1e9, 3.3e12]) * length)
    atom = farther if abs(far - farther) < 1e-8 * abs(farther) else 0.0
    # An error of this size, over all frequencies of about that length, has next to no mass.
    negligible = 1e-4 * top / _area(dim) / np.maximum(frequencies, 1 / length) ** dim
    values, pending = np.full(len(frequencies), np.inf), np.arange(len(frequencies))
    for reach in length * 4.0 ** np.arange(3, 8):
        step = 1 / max(4 / length, frequencies[pending].max() / 8)

        def tapered(radii: Array, reach: float = reach) -> Array:
            return np.asarray((profile(radii) - atom) * special.erfc(24 * radii / reach - 18) / 2)

        if reach > _MOST_PANELS * step:
            break
        found = _transform(tapered, frequencies[pending], dim, reach, step)
        settled = np.abs(found - values[pending]) <= 1e-3 * np.abs(found) + negligible[pending]
        values[pending], pending = found, pending[~settled]
        if not len(pending):
            return values
    raise ValueError(
        f"the numerical spectrum does not settle at {frequencies[pending].max():.3g} / bandwidth: "
        "that frequency is too high, the profile decays too slowly, or the density jumps there"
    )


def draw(profile: Profile, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Draw frequencies from a mixture of blurred spheres whose kernel matches the profile."""
    with importing():
        from scipy.optimize import nnls

    (count, dim), length = shape, _length(profile)
    radii = np.r_[np.linspace(0, 40, 400), np.geomspace(1e-4, 1e4, 200)]
    # Plain Gaussians suffice for a profile that is positive definite in every dimension.
    spheres = np.geomspace(0.05, 40, 200 if dim <= 64 else 0) * math.sqrt(dim)
    blurs = np.r_[spheres / (40 * math.sqrt(dim)), 0.0, np.geomspace(1e-5, 1e5, 200)]
    spheres = np.r_[spheres, np.zeros(201)]
    parts = _sphere(np.outer(radii, spheres), dim) * np.exp(-0.5 * np.outer(radii, blurs) ** 2)
    wanted = profile(radii * length)
    shares, _ = nnls(parts, wanted / np.abs(wanted).max(), maxiter=100 * len(blurs))
    if (error := np.abs(parts @ shares - wanted / np.abs(wanted).max()).max()) > _MIXTURE_ERROR:
        raise ValueError(
            f"no spectrum was found for the profile (the best is off by {error:.1%}): "
            f"it may not be positive definite in {dim} columns, or its spectrum has a sharp edge"
        )
    chosen = rng.choice(len(shares), (count, 1), p=shares / shares.sum())
    directions, noise = rng.standard_normal((2, count, dim))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray((spheres[chosen] * directions + blurs[chosen] * noise) / length)


def _length(profile: Profile) -> float:
    """The first radius at which the profile has moved by half of its value at 0."""
    radii = np.r_[0.0, np.exp2(np.arange(-400, 400) / 8)]
    values = profile(radii)
    if not 0 < values[0] < math.inf:
        raise ValueError(f"the profile is {values[0]:g} at 0, where a kernel's is positive")
    if (np.abs(values) > values[0] * (1 + 1e-9)).any():
        raise ValueError("the profile outgrows its value at 0, which no positive definite one does")
    change = np.nan_to_num(values[0] - values)
    if change.max() <= 0:
        raise ValueError("the profile is constant")
    return float(radii[np.argmax(change >= min(change.max(), values[0]) / 2)])


def _area(dim: int) -> float:
    """Of the unit sphere."""
    return float(2 * math.pi ** (dim / 2) / math.gamma(dim / 2))


def _sphere(phases: Array, dim: int) -> Array:
    """The mean of cos(phase·u₁) over unit vectors u."""
    return np.asarray(np.cos(phases) if dim == 1 else special.hyp0f1(dim / 2, -(phases**2) / 4))


def _transform(profile: Profile, frequencies: Array, dim: int, reach: float, step: float) -> Array:
    """(2π)^−d ∫ k(‖t‖) cos(ω·t) dt over the ball of radius `reach`, by Gauss-Legendre panels."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    starts, widths = _panels(profile, math.ceil(reach / step), step, nodes)
    radii = starts + widths * (nodes + 1) / 2
    terms = (widths / 2 * weights * radii ** (dim - 1)).ravel() * profile(radii.ravel())
    matters = ~(np.abs(terms) < 1e-18 * np.abs(terms).max())
    radii, terms = radii.ravel()[matters], terms[matters] * _area(dim)
    blocks = np.array_split(frequencies, len(frequencies) * len(radii) // _VALUES_AT_A_TIME + 1)
    sums = [np.einsum("ij,j", _sphere(np.outer(block, radii), dim), terms) for block in blocks]
    return np.asarray(np.concatenate(sums) / (2 * math.pi) ** dim)


def _panels(profile: Profile, count: int, step: float, nodes: Array) -> tuple[Array, Array]:
    """Columns of starts and widths. A panel is halved while it holds a jump or a kink, which shows
    in that the polynomial through its nodes misses the profile at its ends."""
    vander = np.polynomial.legendre.legvander
    to_ends = vander([-1, 1], len(nodes) - 1) @ np.linalg.inv(vander(nodes, len(nodes) - 1))
    places, tolerance = (np.r_[-1, 1, nodes] + 1) / 2, 1e-11 * step * abs(profile(np.zeros(1))[0])
    starts, splits, done = step * np.arange(count, dtype=np.float64), 0, []
    while len(starts):
        values = profile((starts[:, None] + step * places).ravel()).reshape(len(starts), -1)
        with np.errstate(invalid="ignore"):
            misses = np.einsum("ij,kj", values[:, 2:], to_ends) - values[:, :2]
        is_rough = step * np.abs(misses).max(axis=1) > tolerance
        splits += int(is_rough.sum())
        is_rough &= splits <= _MOST_SPLITS
        done.append(np.column_stack([starts, np.full(len(starts), step)])[~is_rough])
        starts, step = np.r_[starts[is_rough], starts[is_rough] + step / 2], step / 2
    panels = np.concatenate(done)
    return panels[:, :1], panels[:, 1:]
