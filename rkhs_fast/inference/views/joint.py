"""Views of the columns together: how each follows the others, and where whole rows lie."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rkhs_fast.aliases import Array, Indices
from rkhs_fast.inference.views import evidence, grids
from rkhs_fast.inference.views.additive import Model, Singles, fit_models
from rkhs_fast.inference.views.columns import Histogram, Marginal
from rkhs_fast.inference.views.evidence import Labels
from rkhs_fast.inference.views.groups import group_evidence
from rkhs_fast.inference.views.lines import Cut, line_evidence
from rkhs_fast.inference.views.sums import Panel, Plan, bin_sums
from rkhs_fast.runtime.background import map_on_threads

_SAMPLE_VALUES, _LEAST_SAMPLE, _LARGEST_SAMPLE = 1 << 20, 2048, 16384
_MOST_PAIRED = 48
_ROWS_FOR_KERNELS = 2048
_RIDGES = {"": 1.0, "regularised ": 1e-2, "whitened ": 1e-4}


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
    """Look at the columns of `positions` that `marginals` describes."""
    size = min(max(_SAMPLE_VALUES // len(positions), _LEAST_SAMPLE), _LARGEST_SAMPLE, labels.rows)
    sampled = rng.choice(labels.rows, size, replace=False)
    sample = positions.take(sampled, axis=1)
    if not (models := list(fit_models(marginals, sample))):
        return Joint({}, np.empty((0, 2), np.intp), np.empty((0, 0), np.float32), {}, sampled)
    fitted = Panel.of(models, sample, 0, size)._replace(features=[])
    cuts = [
        Cut.of(np.sort(each[~np.isnan(each)]), is_sample=size < labels.rows)
        for each in fitted.residuals
    ]
    owners = np.concatenate([model.owners for model in models])
    paired = _most_varied(fitted.ranks, rng)
    points = fitted.coordinates[:, : max(_ROWS_FOR_KERNELS, 4 * rank)].T
    landmarks = points[:rank].astype(np.float64)
    distances = _squared_distances(points, points[:rank])
    bandwidths = _bandwidths(distances)
    plan = Plan(models, [cut.edges for cut in cuts], paired, landmarks, bandwidths)
    sums = bin_sums(plan, positions, labels.edges)

    tables = np.split(sums.cells, np.cumsum([len(cut.edges) + 1 for cut in cuts])[:-1], axis=1)
    relations = [relation for model in models for relation in model.relations]

    def view_residual(at: int) -> Residual:
        table, bounds = tables[at].astype(np.int32), np.r_[-np.inf, cuts[at].edges, np.inf]
        histogram = Histogram.of(table, labels, bounds[:-1], bounds[1:])
        _, partner, _, _, is_of_words = relations[at]
        found = line_evidence(cuts[at], table, labels)
        return Residual(found, partner, histogram, fitted.residuals[at], is_of_words)

    residuals = map_on_threads(view_residual, range(len(relations)), labels.rows)
    pairs = owners[paired][np.column_stack(np.triu_indices(len(paired), 1))]
    is_apart = pairs[:, 0] != pairs[:, 1]
    whole = dict(_means(models, labels.gaps(sums.features)))
    gaussians = np.split(labels.gaps(sums.gaussians), 2)
    for name, bandwidth, gaps in zip(("wide", "narrow"), bandwidths, gaussians, strict=True):
        whole |= _kernel_tests(name, np.exp(distances / np.float32(-2 * bandwidth**2)), gaps)
    whole |= _neighbours(positions, np.array(list(marginals)), sample, labels, rng)
    return Joint(
        {relation.column: found for relation, found in zip(relations, residuals, strict=True)},
        pairs[is_apart],
        evidence.of_each(labels.gaps(sums.products[:, is_apart])),
        whole,
        sampled,
    )


def _most_varied(ranks: Singles, rng: np.random.Generator) -> Indices:
    """Numbers come before rare words, and ties are broken at random."""
    spreads = ranks[:, :_ROWS_FOR_KERNELS].std(axis=1).round(1) + 0.01 * rng.random(len(ranks))
    return np.sort(np.argsort(-spreads)[:_MOST_PAIRED])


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
        weights = model.weights[: len(model.owners)]
        plain = plain + np.square(weights @ part).sum(axis=0)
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


def _neighbours(
    positions: Singles, columns: Indices, sample: Singles, labels: Labels, rng: np.random.Generator
) -> dict[str, Array]:
    mates = {"equal rows": 0, "close rows": 0.5, "nearby rows": labels.rows**0.5 / 4}
    streams = dict(
        zip(mates, map(np.random.default_rng, rng.integers(1 << 62, size=3)), strict=True)
    )

    def view(name: str) -> dict[str, Array]:
        if mates[name]:
            cells = grids.close_rows(positions, columns, sample, mates[name], streams[name])
        else:
            cells = grids.equal_rows(positions, columns)
        return {f"{name}, {kind}": found for kind, found in group_evidence(cells, labels).items()}

    found = map_on_threads(view, list(mates), labels.rows)
    return {name: each for views in found for name, each in views.items()}
