"""Predicts each column from the others, by an additive model of the pooled rows.

A column of numbers enters as a piecewise linear function of its value, and its words as indicators.
The inverse of these features' covariance holds every column's regression on all the others.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.special import ndtri

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.engine.loops import compiled
from rkhs_fast.inference.views.columns import Marginal
from rkhs_fast.inference.views.evidence import Singles

_MOST_INDICATORS = 16  # a power of two; rarer words share them
_FEWEST_FEATURES, _MOST_FEATURES, _ROWS_A_FEATURE = 60, 400, 8
_MOST_FLAGS = 8  # whose residuals are looked at; one-hot tables have hundreds
_RIDGE = 1e-6
_LEAST_SPREAD_OF_INDICATORS = 0.25  # so that a rare value does not make its rows outliers
# The share of a column's variance that the others leave, where its residual is worth a look.
_LEAST_UNEXPLAINED, _MOST_UNEXPLAINED = 2e-5, 0.97


class Relation(NamedTuple):
    """A column that the others help to predict, and the one that helps most.

    Its residual is the model's output `first` or, for words, the sum of squares up to `stop`.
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
        to_coordinates, to_ranks, to_residuals: Weights on the centred features. A coordinate is a
            column's numbers, winsorised and standardised, or one of its words.
        owners: The column of each coordinate.
        whitening, linear_whitening: From features to uncorrelated combinations with unit
            variance: of them all, and of the coordinates.
    """

    layout: Indices
    means: Singles
    owners: Indices
    relations: list[Relation]
    to_coordinates: Singles
    to_ranks: Singles
    to_residuals: Singles
    whitening: Singles
    linear_whitening: Singles

    def features(self, positions: Singles, start: int, stop: int) -> Singles:
        """Indexed [feature, row]."""
        features = np.empty((len(self.layout), stop - start), np.float32)
        _write_features(positions, start, self.layout, self.means, features)
        return features

    def residuals(self, features: Singles, positions: Singles) -> Iterator[Array]:
        """For each relation, at some rows. A word has no residual as a number."""
        outputs = self.to_residuals @ features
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
    owners = columns[parts <= 1]
    scaled, ranked = np.zeros((2, len(owners), len(layout)))
    for column, block in blocks.items():
        rows, own = slice(*owners.searchsorted([column, column + 1])), covariance[block, block]
        scaled[rows, block], ranked[rows, block] = _coordinates(marginals[column], own)
    relations, residuals = _regressions(blocks, marginals, covariance, precision)
    linear = _whitening(scaled @ covariance @ scaled.T, 10 * _RIDGE) @ scaled
    weights = (each.astype(np.float32) for each in (scaled, ranked, residuals, whitening, linear))
    return Model(layout, means, owners, relations, *weights)


def _regressions(
    blocks: dict[int, slice], marginals: dict[int, Marginal], covariance: Array, precision: Array
) -> tuple[list[Relation], Array]:
    """The relations that are worth a look, and the weights that give their residuals."""
    unexplained = 1 / (precision.diagonal() * covariance.diagonal() + 1e-300)  # of each feature
    flags = [c for c, block in blocks.items() if block.stop - block.start == 1]
    flags.sort(key=lambda c: (u := unexplained[blocks[c].start]) + (u <= _LEAST_UNEXPLAINED))
    starts, columns = [block.start for block in blocks.values()], list(blocks)
    relations, residuals = [], [np.empty((0, len(covariance)))]
    for column in sorted(blocks.keys() - flags[_MOST_FLAGS:]):
        block, marginal = blocks[column], marginals[column]
        own = covariance[block, block]
        left = np.asarray(np.linalg.inv(precision[block, block]), float)  # what the others leave
        targets = _targets(marginal, own, left)
        variance = _variance(targets, left)
        if _LEAST_UNEXPLAINED < variance / _variance(targets, own) < _MOST_UNEXPLAINED:
            weights = targets @ left @ precision[block] / variance**0.5
            # Each other column's part in the explained variance (Pratt, 1987).
            shares = -(weights * (targets @ covariance[block])).sum(axis=0)
            shares[block] = -np.inf
            partner = columns[np.add.reduceat(shares, starts).argmax()]
            first, is_of_words = sum(map(len, residuals)), len(marginal.knots) < 2
            relations.append(Relation(column, partner, first, first + len(weights), is_of_words))
            residuals.append(weights)
    return relations, np.vstack(residuals)


def _whitening(covariance: Array, ridge: Array | float) -> Array:
    factor = np.linalg.cholesky(covariance + ridge * np.eye(len(covariance)))
    return np.asarray(dtrtri(factor, lower=True)[0])


def _variance(weights: Array, covariance: Array) -> float:
    return max(float(((weights @ covariance) * weights).sum()), 1e-300)


def _coordinates(marginal: Marginal, covariance: Array) -> tuple[Array, Array]:
    """Weights on a column's own features. As ranks, its numbers are evenly spread."""
    if len(covariance) == 1:
        weight = 1 / np.maximum(np.sqrt(covariance), _LEAST_SPREAD_OF_INDICATORS)
        return weight, weight
    ramps = max(len(marginal.knots) - 1, 0)
    words = np.eye(len(covariance))[ramps:]
    words /= max(_variance(words, covariance) ** 0.5, _LEAST_SPREAD_OF_INDICATORS)
    if not ramps:
        return words, words
    slopes, ranks = np.diff(marginal.knots), marginal.knot_ranks
    is_inner = (ranks[1:] > 0.011) & (ranks[:-1] < 0.989)
    found = []
    for steps in slopes * is_inner if is_inner.any() else slopes, np.diff(ranks):
        weights = np.append(steps / (steps.sum() or 1), np.zeros(len(words)))[None]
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
        np.append(np.diff(levels), np.zeros(len(own) + 1 - len(levels)))[None]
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
