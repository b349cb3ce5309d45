"""`compare`: whether two tables differ, in which columns, and the report that says so."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rkhs_fast.data.parameters import checked_count
from rkhs_fast.inference.views.columns import Variable
from rkhs_fast.inference.views.combining import ViewsResult, views_test
from rkhs_fast.runtime.config import using
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.runtime.loading import importing
from rkhs_fast.tables.comparing.kernel_test import KernelTest
from rkhs_fast.tables.comparing.result import ColumnChange as ColumnChange
from rkhs_fast.tables.comparing.result import Comparison as Comparison
from rkhs_fast.tables.messages import InputError, counted
from rkhs_fast.tables.samples import Samples, Selection, prepare_samples
from rkhs_fast.tables.testing import TestOptions, drawn

_MOST_RANK = 512


def compare(
    a: Any,
    b: Any,
    *,
    columns: Any = None,
    ignore: Any = None,
    categorical: Any = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    rng: Any = None,
) -> Comparison:
    """Test whether two tables come from one distribution, and say which columns changed.

    It looks at each column alone, at how each follows the others, and at whole rows. One set of
    permutations calibrates all of that, so the level is exact if the rows are independent. The
    time grows in proportion to the cells, and the memory by four bytes for each.

    Args:
        a, b: pandas, polars or Arrow tables, arrays, or the paths of files. They may hold text and
            missing cells. An array's columns are named "0", "1" and so on.
        columns: Use only these columns, even if they look like identifiers or clocks.
        ignore: Leave out these columns.
        categorical: Take these columns as categories, even if they hold numbers.
        alpha: The level of the verdict.
        n_resamples: How many permutations to draw. No p-value is below 1 / (n_resamples + 1).
        rng: A seed or a NumPy generator. By default a seed is drawn, and the report states it.

    >>> before = {"size": [1.5, 2.5, 3.5, 4.5] * 25, "colour": ["red", "blue"] * 50}
    >>> after = {"size": [1.5, 2.5, 3.5, 4.5] * 25, "colour": ["red", "blue", "red", None] * 25}
    >>> result = compare(before, after, rng=0)
    >>> result.differ, result.columns[0].name, result.columns[0].finding
    (True, 'colour', '25% of B is missing, against 0.0% of A')
    """
    with importing():
        from rkhs_fast.tables.sources import as_tables  # imports narwhals

    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
    count = checked_count(n_resamples, "n_resamples")
    seed = rng if rng is None or isinstance(rng, int | np.integer) else _seed_from(rng)
    selection = Selection(_names(columns), _names(ignore), categorical=_names(categorical))
    samples = prepare_samples(as_tables([a, b], "ab", selection.verbatim), selection)
    options = TestOptions(None, float(alpha), count, None if seed is None else int(seed))
    return run_comparison(samples, options)


def run_comparison(
    samples: Samples, options: TestOptions, *, drop_missing: bool = False, always_rows: bool = True
) -> Comparison:
    """With a kernel in the options, its test gives the verdict, and the views only name columns.

    The last two arguments are for that test, as in `KernelTest.run`.
    """
    if options.kernel is None:
        samples = samples.with_gaps_of_the_ignored()
        views, seed = _views(*_arguments(samples, options), rng=options.seed)
        return Comparison(samples, replace(options, seed=seed), views, None)
    spare = {name: f"only in {samples.tables[at].source}" for name, at in samples.alone.items()}
    samples = replace(samples, ignored=samples.ignored | spare, alone={})
    tested = samples.complete() if drop_missing else samples
    _require_rows(tested)
    test = KernelTest.run(tested, options, always_rows)
    with using(checkpoint=None):
        views, seed = _views(*_arguments(samples, replace(options, rank=None)), rng=test.seed)
    return Comparison(samples, replace(options, seed=seed), views, test)


def _arguments(samples: Samples, options: TestOptions) -> tuple[Any, ...]:
    _require_rows(samples)
    columns = [
        [Variable(cells.numbers, cells.codes) for cells in feature.cells(samples.tables)]
        for feature in samples.schema.features
    ]
    sizes, rank = tuple(map(len, samples.tables)), options.rank and min(options.rank, _MOST_RANK)
    return columns, sizes, options.alpha, options.resamples, rank


@resumable
def _views(*arguments: Any, rng: int | None = None) -> tuple[ViewsResult, int]:
    seed = drawn(rng)
    return views_test(*arguments, rng=np.random.default_rng(seed)), seed  # type: ignore[misc]


def _require_rows(samples: Samples) -> None:
    for table in samples.tables:
        if len(table) < 2:
            raise InputError(
                f"{table.title} has {counted(len(table), 'usable row')}; the test needs 2 or more"
            )


def _names(given: Any) -> list[str]:
    if given is None:
        return []
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(name) for name in (given if is_many else [given])]


def _seed_from(rng: Any) -> int:
    return int(np.random.default_rng(rng).integers(10**9))
