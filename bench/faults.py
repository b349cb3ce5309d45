"""Changes to plant in a table, and the problems of Biggs, Schrab and Gretton (2023).

A fault takes (rows, spare rows, column, rng), and returns the damaged rows. The sizes are chosen so
that a few thousand rows make it hard to find.
"""

import numpy as np


def _in_some_cells(share, new_values):
    def fault(rows, spare, column, rng):
        is_hit = rng.random(len(rows)) < share
        rows[is_hit, column] = new_values(rows[is_hit, column], rows[:, column], rng)
        return rows

    return fault


def _copies(share, originals, jitter):
    def fault(rows, spare, column, rng):
        is_hit = rng.random(len(rows)) < share
        copies = rows[rng.integers(originals or len(rows), size=is_hit.sum())]
        copies[:, column] += jitter * rows[:, column].std() * rng.normal(size=len(copies))
        rows[is_hit] = copies
        return rows

    return fault


def _thinned(chance_to_stay):
    """Another mixture of the same rows, as when a source of them grows or shrinks."""

    def fault(rows, spare, column, rng):
        pool = np.vstack([rows, spare])
        scaled = (pool - np.median(pool, axis=0)) / (pool.std(axis=0) + 1e-300)
        return pool[rng.random(len(pool)) < chance_to_stay(scaled, column, rng)][: len(rows)]

    return fault


def _hole(scaled, column, rng):
    distances = np.square(scaled - scaled[0]).sum(axis=1)
    return np.where(distances < np.quantile(distances, 0.03), 0.25, 1)


def _quadrants(scaled, column, rng):
    other = (column + rng.integers(1, scaled.shape[1])) % scaled.shape[1]
    return np.where((scaled[:, column] > 0) == (scaled[:, other] > 0), 0.78, 1)


OF_A_COLUMN = {
    "shift": _in_some_cells(1, lambda hit, every, rng: hit + 0.06 * every.std()),
    "stretch": _in_some_cells(1, lambda hit, every, rng: 1.06 * hit - 0.06 * np.median(every)),
    "noise": _in_some_cells(1, lambda hit, every, rng: rng.normal(hit, 0.15 * every.std())),
    "cap": _in_some_cells(1, lambda hit, every, rng: hit.clip(max=np.quantile(every, 0.99))),
    "rounding": _in_some_cells(0.2, lambda hit, every, rng: hit - hit % (every.std() / 4)),
    "error code": _in_some_cells(0.005, lambda hit, every, rng: -1000 * abs(every).max()),
    "other unit": _in_some_cells(0.007, lambda hit, every, rng: 100 * hit),
    "imputation": _in_some_cells(0.02, lambda hit, every, rng: every.mean()),
    "broken join": _in_some_cells(0.08, lambda hit, every, rng: rng.permutation(hit)),
}
OF_ROWS = {
    "repeats": _copies(0.02, None, 0),
    "near repeats": _copies(0.02, 10, 0.01),
    "one tail thinned": _thinned(lambda scaled, c, rng: np.where(scaled[:, c] > 0, 0.82, 1)),
    "a region thinned": _thinned(_hole),
    "correlation": _thinned(_quadrants),
}


def planted(table, fault, rows, rng):
    """Two samples of a table, the second with the fault, and the column that it is in."""
    table = table[rng.choice(len(table), min(3 * rows, len(table)), replace=False)]
    a, b, spare = np.split(table, [rows, 2 * rows])
    column = rng.choice([at for at, values in enumerate(a.T) if len(np.unique(values)) > 12])
    return a, fault(b, spare, column, rng), column


def one_wider_cluster(rows, rng):
    centres = 20 * rng.choice([-1, 1], (2, rows, 2))
    spreads = np.where((centres[1] > 0).all(axis=1, keepdims=True), 1.3, 1)
    return rng.normal(centres[0]), rng.normal(centres[1], spreads)


def perturbed_uniform(columns, amplitude):
    def draw(rows, rng):
        candidates, signs = rng.random((4 * rows, columns)), rng.choice([-1, 1], 2**columns)
        quarters, within = np.divmod(4 * candidates, 1)
        bumps = np.exp(1 - 1 / np.maximum(1 - (2 * within - 1) ** 2, 1e-9)) * (-1) ** quarters
        cell = (quarters // 2 @ 2 ** np.arange(columns)).astype(int)
        density = 1 + amplitude * signs[cell] * bumps.prod(axis=1)
        kept = candidates[rng.random(len(density)) * (1 + amplitude) < density]
        return kept[:rows], rng.random((rows, columns))

    return draw


PUBLISHED = {  # with the best published power at 1000 rows a side
    "one wider cluster": (one_wider_cluster, 0.42),
    "perturbed line": (perturbed_uniform(1, 0.2), 0.47),
    "perturbed square": (perturbed_uniform(2, 0.4), 0.43),
}
