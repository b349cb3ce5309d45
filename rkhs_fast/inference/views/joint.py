"""Views of the columns together: how each follows the others, and where whole rows lie."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.inference.views import evidence
from rkhs_fast.inference.views.additive import Model, fit_models
from rkhs_fast.inference.views.columns import Marginal
from rkhs_fast.inference.views.evidence import Labels, Singles
from rkhs_fast.inference.views.lines import Cut, Histogram, line_evidence
from rkhs_fast.inference.views.sums import Panel, Plan, bin_sums
from rkhs_fast.runtime.background import map_on_threads

_SAMPLE_VALUES, _LEAST_SAMPLE, _LARGEST_SAMPLE = 1 << 20, 2048, 16384
_FEWEST_PAIRED, _MOST_PAIRED = 24, 64
_BYTES_A_SAMPLED_VALUE = 100
_ROWS_A_LANDMARK = 16  # from which their covariance is estimated
_RIDGES = {"": 1.0, "regularised ": 3e-2, "whitened ": 5e-4}


class Residual(NamedTuple):
    """A column less its prediction from the others, of which `partner` counts most.

    `sample` holds it at `Joint.sampled`.
    """

    evidence: dict[str, Array]
    partner: int
    histogram: Histogram
    sample: Array
    is_of_words: bool


class Joint(NamedTuple):
    """What some columns show together.

    Attributes:
        residuals: By column.
        pairs: Two columns in each row, for each row of `correlations`.
        correlations: The evidence that a rank correlation differs, indexed [pair, split].
        whole: The evidence of each view of whole rows.
        sampled: The rows that the views were fitted to.
    """

    residuals: dict[int, Residual]
    pairs: Indices
    correlations: Singles
    whole: dict[str, Array]
    sampled: Indices


def view_jointly(
    marginals: dict[int, Marginal],
    positions: Singles,
    labels: Labels,
    rank: int,
    rng: np.random.Generator,
) -> Joint:
    """Look at the columns of `positions` that `marginals` describes, with the rows sorted by bin.

    `rank` is the number of landmarks for the kernels, and may be 0.
    """
    size = _sample_size(labels.rows, len(positions))
    sampled = rng.choice(labels.rows, size, replace=False)
    sample = positions.take(sampled, axis=1)
    if not (models := list(fit_models(marginals, sample))):
        return Joint({}, np.empty((0, 2), np.intp), np.empty((0, 0), np.float32), {}, sampled)
    fitted = Panel.of(models, sample, 0, size)
    cuts = [
        Cut.of(np.sort(each[~np.isnan(each)]), is_sample=size < labels.rows)
        for each in fitted.residuals
    ]
    points = fitted.coordinates[:, : _ROWS_A_LANDMARK * (rank or 1)].T
    distances = _squared_distances(points, points[:rank])
    bandwidths = _bandwidths(distances) if rank else []
    paired, pairs = _pairing(models, fitted, labels.rows, rng)
    edges, landmarks = [cut.edges for cut in cuts], points[:rank].astype(np.float64)
    sums = bin_sums(Plan(models, edges, paired, landmarks, bandwidths), positions, labels.sizes)

    tables = np.split(sums.cells, np.cumsum([len(each) + 1 for each in edges])[:-1], axis=1)
    relations = [relation for model in models for relation in model.relations]

    def view_residual(at: int) -> tuple[int, Residual]:
        (column, partner, _, _, is_of_words), table = relations[at], tables[at].astype(np.int32)
        found = line_evidence(cuts[at], table, labels)
        histogram = Histogram.of(cuts[at], table, labels)
        return column, Residual(found, partner, histogram, fitted.residuals[at], is_of_words)

    residuals = dict(map_on_threads(view_residual, range(len(relations)), labels.rows))
    whole = dict(_means(models, labels.gaps(sums.features)))
    gaussians = np.split(labels.gaps(sums.gaussians), 2)
    for name, bandwidth, gaps in zip(("wide", "narrow"), bandwidths, gaussians, strict=False):
        whole |= _kernel_tests(name, np.exp(distances / np.float32(-2 * bandwidth**2)), gaps)
    is_apart = pairs[:, 0] != pairs[:, 1]
    correlations = evidence.of_each(labels.gaps(sums.products[:, is_apart]))
    return Joint(residuals, pairs[is_apart], correlations, whole, sampled)


def _sample_size(rows: int, columns: int) -> int:
    return min(max(_SAMPLE_VALUES // columns, _LEAST_SAMPLE), _LARGEST_SAMPLE, rows)


def bytes_to_fit(rows: int, columns: int) -> int:
    return _BYTES_A_SAMPLED_VALUE * _sample_size(rows, columns) * columns


def _pairing(
    models: list[Model], fitted: Panel, rows: int, rng: np.random.Generator
) -> tuple[Singles, Indices]:
    """Weights for the ranks that are multiplied in pairs, and each pair's columns.

    If there are too many, numbers come before rare words, and ties are broken at random.
    """
    spreads = fitted.coordinates[:, :_LEAST_SAMPLE].std(axis=1).round(1)
    most = min(max(round(rows**0.5 / 3), _FEWEST_PAIRED), _MOST_PAIRED)
    chosen = np.sort(np.argsort(0.01 * rng.random(len(spreads)) - spreads)[:most])
    weights, first, start = np.zeros((len(chosen), len(fitted.features)), np.float32), 0, 0
    for model in models:
        is_its = (chosen >= first) & (chosen < first + len(model.owners))
        weights[is_its, start : start + len(model.layout)] = model.to_ranks[chosen[is_its] - first]
        first, start = first + len(model.owners), start + len(model.layout)
    owners = np.concatenate([model.owners for model in models])[chosen]
    return weights, owners[np.column_stack(np.triu_indices(len(chosen), 1))]


def _squared_distances(points: Singles, landmarks: Singles) -> Singles:
    norms = np.square(points).sum(axis=1)
    distances = norms[:, None] + norms[: len(landmarks)] - 2 * points @ landmarks.T
    return np.asarray(np.maximum(distances, 0))


def _bandwidths(distances: Singles) -> list[float]:
    """The usual distance to a near landmark, and its geometric mean with the median distance."""
    some = np.sort(distances[-256:], axis=1)
    median = float(np.median(some)) or float(some.mean()) or 1.0
    nearest = float(np.median(some[:, min(2, some.shape[1] - 1)]))
    narrow = max(min(nearest, median / 4), 1e-4 * median)
    return [(median * narrow) ** 0.25, narrow**0.5]


def _means(models: list[Model], gaps: Singles) -> Iterator[tuple[str, Array]]:
    """Hotelling's test on the additive features, and tests of the coordinates' means."""
    parts = np.split(gaps, np.cumsum([len(model.layout) for model in models])[:-1])
    additive = linear = plain = np.zeros(gaps.shape[1])
    for model, part in zip(models, parts, strict=True):
        additive = additive + np.square(model.whitening @ part).sum(axis=0)
        plain = plain + np.square(model.to_coordinates @ part).sum(axis=0)
        linear = linear + np.square(model.linear_whitening @ part).sum(axis=0)
    yield "additive means", evidence.of_squares(additive)
    yield "whitened means", evidence.of_squares(linear)
    yield "means", evidence.of_squares(plain)


def _kernel_tests(name: str, features: Singles, gaps: Singles) -> dict[str, Array]:
    """The spectrally regularised MMD (Hagrass, Sriperumbudur and Li, 2024), on Nyström features."""
    features = features - features.mean(axis=0)
    values, vectors = np.linalg.eigh((features.T @ features).astype(np.float64))
    squares, values = np.square(vectors.T.astype(np.float32) @ gaps), values.clip(0)
    return {
        f"{kind}{name} kernel": evidence.of_squares(
            (values[-1] / (values + ridge * values[-1] + 1e-30)).astype(np.float32) @ squares
        )
        for kind, ridge in _RIDGES.items()
    }
