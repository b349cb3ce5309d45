"""Predicts each column from the others, by an additive model of the pooled rows.

A column of numbers enters as a piecewise linear function of its value, and its words as indicators.
The inverse of these features' covariance holds every column's regression on all the others.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri
from scipy.special import ndtri

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views.columns import Marginal

Singles: TypeAlias = NDArray[np.float32]

_MOST_INDICATORS = 16  # a power of two; rarer words share them
_FEWEST_FEATURES, _MOST_FEATURES, _ROWS_A_FEATURE = 60, 400, 8
_RIDGE = 1e-6
_LEAST_SPREAD_OF_INDICATORS = 0.25  # so that a rare value does not make its rows outliers
# The share of a column's variance that the others leave, where its residual is worth a look.
_LEAST_UNEXPLAINED, _MOST_UNEXPLAINED = 2e-5, 0.97


class Relation(NamedTuple):
    """A column that the others help to predict, and the one that helps most.

    Its residual is the model's output `first` or, for words, the sum of the squares up to `stop`.
    """

    column: int
    partner: int
    first: int
    stop: int
    is_of_words: bool


class Model(NamedTuple):
    """The model of a block of columns.

    Attributes:
        layout: For each feature, its column, and its ramp (1, 2, …) or its word (0, −1, …).
        weights: From centred features to the outputs: the coordinates, the same as ranks, and the
            residuals. A coordinate is a column's numbers, winsorised and standardised, or a word.
        owners: The column of each coordinate.
        whitening, linear_whitening: From features to uncorrelated combinations with unit
            variance: of them all, and of the coordinates.
    """

    layout: Indices
    means: Singles
    weights: Singles
    owners: Indices
    relations: list[Relation]
    whitening: Singles
    linear_whitening: Singles

    def features(self, positions: Singles, start: int, stop: int) -> Singles:
        """Indexed [feature, row]."""
        features = np.empty((len(self.layout), stop - start), np.float32)
        _write_features(positions, start, self.layout, self.means, features)
        return features

    def residuals(self, outputs: Singles, positions: Singles) -> Iterator[Array]:
        """For each relation, from the outputs at some rows. A word has no residual as a number."""
        for column, _, first, stop, is_of_words in self.relations:
            if is_of_words:
                yield np.square(outputs[first:stop]).sum(axis=0, dtype=np.float64)
            elif positions[column].min() < 1:
                yield np.where(positions[column] < 1, np.nan, outputs[first].astype(np.float64))
            else:
                yield outputs[first].astype(np.float64)


def fit_models(marginals: dict[int, Marginal], sample: Singles) -> Iterator[Model]:
    """Neighbouring columns form a block, so that the time grows only in proportion to them."""
    layouts = [
        [(column, part) for part in _parts(marginal)] for column, marginal in marginals.items()
    ]
    total = sum(map(len, layouts))
    most = min(max(sample.shape[1] // _ROWS_A_FEATURE, _FEWEST_FEATURES), _MOST_FEATURES)
    block: list[tuple[int, int]] = []
    done = 0
    for layout in filter(None, layouts):
        block += layout
        if len(block) >= total / -(-total // most) or done + len(block) == total:
            yield _fit(np.array(block, np.int64), marginals, sample)
            done, block = done + len(block), []


def _parts(marginal: Marginal) -> list[int]:
    is_constant = marginal.words == 1 and not len(marginal.knots)
    words = 0 if is_constant else min(marginal.words, _MOST_INDICATORS)
    return [*range(1, len(marginal.knots)), *range(0, -words, -1)]


def _fit(layout: Indices, marginals: dict[int, Marginal], sample: Singles) -> Model:
    columns, parts = layout.T
    features = np.empty((len(layout), sample.shape[1]), np.float32)
    _write_features(sample, 0, layout, np.zeros(len(layout), np.float32), features)
    counts = np.where(parts > 0, (sample >= 1).sum(axis=1)[columns], sample.shape[1])
    means = (features.sum(axis=1, dtype=np.float64) / np.maximum(counts, 1)).astype(np.float32)
    _write_features(sample, 0, layout, means, features)
    doubles = features.astype(np.float64)
    covariance = doubles @ doubles.T / sample.shape[1]
    ridge = _RIDGE * np.maximum(covariance.diagonal(), 1 / sample.shape[1])
    whitening = _whitening(covariance, ridge)
    precision = whitening.T @ whitening

    starts = np.flatnonzero(np.diff(columns, prepend=-1, append=-1))
    blocks = {int(columns[a]): slice(a, b) for a, b in pairwise(starts)}
    scaled: list[Array] = []
    ranked: list[Array] = []
    residuals: list[Array] = []
    owners, relations = [], []
    for column, block in blocks.items():
        own, marginal = covariance[block, block], marginals[column]
        values, ranks = _coordinates(marginal, own)
        for coordinates, found in (values, scaled), (ranks, ranked):
            found.append(np.zeros((len(coordinates), len(layout))))
            found[-1][:, block] = coordinates
        owners += [column] * len(values)
        left = np.asarray(np.linalg.inv(precision[block, block]), float)  # what the others leave
        targets = _targets(marginal, own, left)
        unexplained = _variance(targets, left) / _variance(targets, own)
        if _LEAST_UNEXPLAINED < unexplained < _MOST_UNEXPLAINED:
            weights = targets @ left @ precision[block] / _variance(targets, left) ** 0.5
            # Each other column's part in the explained variance (Pratt, 1987).
            shares = -(weights * (targets @ covariance[block])).sum(axis=0)
            shares[block] = -np.inf
            partner = int(columns[starts[np.add.reduceat(shares, starts[:-1]).argmax()]])
            span = len(residuals), len(residuals) + len(weights)
            relations.append((column, partner, *span, len(marginal.knots) < 2))
            residuals.extend(weights)
    offset, linear = 2 * len(owners), np.vstack(scaled)
    return Model(
        layout,
        means,
        np.vstack([*scaled, *ranked, *residuals]).astype(np.float32),
        np.array(owners),
        [
            Relation(c, partner, offset + a, offset + b, words)
            for c, partner, a, b, words in relations
        ],
        whitening.astype(np.float32),
        (_whitening(linear @ covariance @ linear.T, 10 * _RIDGE) @ linear).astype(np.float32),
    )


def _whitening(covariance: Array, ridge: Array | float) -> Array:
    factor = np.linalg.cholesky(covariance + ridge * np.eye(len(covariance)))
    return np.asarray(dtrtri(factor, lower=True)[0])


def _variance(weights: Array, covariance: Array) -> float:
    return max(float(((weights @ covariance) * weights).sum()), 1e-300)


def _coordinates(marginal: Marginal, covariance: Array) -> tuple[Array, Array]:
    """Weights on a column's own features. As ranks, its numbers are evenly spread."""
    ramps = max(len(marginal.knots) - 1, 0)
    words = np.eye(len(covariance))[ramps:]
    words /= max(_variance(words, covariance) ** 0.5, _LEAST_SPREAD_OF_INDICATORS)
    if not ramps:
        return words, words
    slopes, ranks = np.diff(marginal.knots), marginal.knot_ranks
    is_inner = (ranks[1:] > 0.011) & (ranks[:-1] < 0.989)
    found = []
    for steps in slopes * is_inner if is_inner.any() else slopes, np.diff(ranks):
        weights = np.r_[steps / (steps.sum() or 1), np.zeros(len(words))][None]
        least = _LEAST_SPREAD_OF_INDICATORS if ramps == 1 else 1e-3
        found.append(
            np.vstack([weights / max(_variance(weights, covariance) ** 0.5, least), words])
        )
    return found[0], found[1]


def _targets(marginal: Marginal, own: Array, left: Array) -> Array:
    """What to predict: the indicators, or else the numbers or their normal scores.

    Numbers keep a sum exact, and normal scores straighten a product. The better fit wins.
    """
    if len(marginal.knots) < 2:
        return np.eye(len(own))
    scores = ndtri(np.clip(marginal.knot_ranks, 1e-3, 1 - 1e-3))
    candidates: Sequence[Array] = [
        np.r_[np.diff(levels), np.zeros(len(own) + 1 - len(levels))][None]
        for levels in (scores, marginal.knots)
    ]
    return min(candidates, key=lambda each: _variance(each, left) / _variance(each, own))


@compiled("void(f4[:, ::1], i8, i8[:, ::1], f4[::1], f4[:, ::1])")
def _write_features(
    positions: Singles, start: int, layout: Indices, means: Singles, features: Singles
) -> None:
    """A word counts as the mean on its column's ramps."""
    zero, one = np.float32(0), np.float32(1)
    for feature in range(len(layout)):
        part, mean, target = layout[feature, 1], means[feature], features[feature]
        source = positions[layout[feature, 0], start : start + len(target)]
        if part > 0:
            for row in range(len(target)):
                ramp = min(max(source[row] - np.float32(part), zero), one)
                target[row] = ramp - mean if source[row] >= one else zero
        else:
            for row in range(len(target)):
                word = np.int32(-source[row])
                is_it = (word >= 0) & (word & (_MOST_INDICATORS - 1) == -part)
                target[row] = np.float32(is_it) - mean
