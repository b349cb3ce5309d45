"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rkhs_fast.inference.views.combining import Verdict, ViewsResult
from rkhs_fast.runtime.loading import importing
from rkhs_fast.tables.comparing import findings
from rkhs_fast.tables.comparing.findings import Finding
from rkhs_fast.tables.comparing.kernel_test import KernelTest
from rkhs_fast.tables.features.schema import Cells, Feature
from rkhs_fast.tables.messages import percent
from rkhs_fast.tables.samples import Samples
from rkhs_fast.tables.testing import TestOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_SINGLE_COLUMN = (
    "No single column explains it. The difference lies in how several go together, "
    "or in small changes to many."
)


class ColumnChange(NamedTuple):
    """What `compare` found in one column.

    Attributes:
        name: The column's name.
        pvalue: Adjusted for all the columns and all the ways in which they were looked at.
        effect: From 0 to 1: the largest share of rows that one table has more of than the other,
            in any range of values or set of categories. For a change in how the column follows
            others, the values are its residuals.
        finding: The change in words.
    """

    name: str
    pvalue: float
    effect: float
    finding: str


class RowsOfEach(NamedTuple):
    a: list[int]
    b: list[int]


class Explained(NamedTuple):
    """A column's change, with what a report needs besides. A spare column has no `feature`."""

    change: ColumnChange
    rows: Sequence[Sequence[int]] = ((), ())
    feature: Feature | None = None
    verdict: Verdict | None = None


class Comparison:
    """The outcome of `compare`. It prints as a report, and a notebook shows it as one.

    `differ` says whether `pvalue` is at most `alpha`. `columns` holds a `ColumnChange` for each
    column, the most implicated first, and `ignored` the reason for each that was left out.
    """

    def __init__(
        self,
        _samples: Samples,
        _options: TestOptions,
        _views: ViewsResult,
        _test: KernelTest | None,
    ) -> None:
        self._samples, self._options, self._views, self._given_test = (
            _samples,
            _options,
            _views,
            _test,
        )
        self.alpha, self.seed, self.ignored = _options.alpha, _options.seed, dict(_samples.ignored)
        self.pvalue = _views.pvalue if _test is None else _test.result.pvalue
        if _samples.alone:
            self.pvalue = self._smallest_pvalue
        self.differ = self.pvalue <= self.alpha or bool(_samples.alone)
        self._sizes = np.array([len(table) for table in _samples.tables])
        self._explained = self._explain()
        self.columns = [each.change for each in self._explained]

    @property
    def effect(self) -> float:
        """The largest effect that the test vouches for, or 0 if it finds no difference."""
        effects = [each.change.effect for each in self._changed]
        effects += [self._repeats.effect] if self._repeats else []
        return max(effects) if effects else self._kernel_test.separation() if self.differ else 0.0

    @property
    def rows(self) -> RowsOfEach:
        """Up to five rows of each table that show the leading finding, as (a, b).

        A frame's or an array's rows count from 0, and a file's as in a spreadsheet.
        """
        tables, places = self._shown_rows
        return RowsOfEach(
            *(t.rows[list(at)].tolist() for t, at in zip(tables, places, strict=True))
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields that `rkhs-fast compare --json` prints."""
        from rkhs_fast.tables.comparing.document import document

        return document(self, {})

    def plot(self) -> Figure:
        """Draw the report on one page, as a new matplotlib figure."""
        with importing():
            from rkhs_fast.tables.comparing.picture import draw

            from matplotlib import pyplot  # isort: skip  (ours explains a missing matplotlib)
        return draw(self, pyplot.figure())

    def __repr__(self) -> str:
        from rkhs_fast.tables.comparing.report import blocks
        from rkhs_fast.tables.layout import as_text

        return as_text(blocks(self, {}))

    def _repr_html_(self) -> str:
        from rkhs_fast.tables.comparing.report import blocks
        from rkhs_fast.tables.layout import as_html

        return as_html(blocks(self, {}))

    @cached_property
    def _kernel_test(self) -> KernelTest:
        """The one that was asked for or, for the MMD² that reports state, one on some rows."""
        return self._given_test or KernelTest.on_some_rows(self._samples, self._options)

    @property
    def _tested(self) -> Samples:
        """The rows that the verdict rests on."""
        return self._given_test.samples if self._given_test else self._samples

    @property
    def _zscore(self) -> float:
        return self._given_test.result.strongest.zscore if self._given_test else self._views.zscore

    @property
    def _finding_of_rows(self) -> str | None:
        """What the columns' own findings do not say."""
        if self._repeats:
            return self._repeats.text
        return _NO_SINGLE_COLUMN if self.differ and not self._changed else None

    @property
    def _splits(self) -> tuple[str, int]:
        """How the rows were rearranged, and how often."""
        if self._given_test:
            result = self._given_test.result
            return result.method, len(result.null_distribution)
        return self._views.method, self._views.splits - (self._views.method != "exact")

    @property
    def _smallest_pvalue(self) -> float:
        """The least that any data of these sizes could have given."""
        method, count = self._splits
        if method != "exact":
            return 1 / (count + 1)
        a, b = self._tested.tables
        return (2 if len(a) == len(b) else 1) / count  # a split ties with its mirror image

    @property
    def _changed(self) -> list[Explained]:
        return [e for e in self._explained if e.change.pvalue <= self.alpha or e.feature is None]

    @cached_property
    def _repeats(self) -> Finding | None:
        """If one table has clearly more copies than its size explains, or both have their own."""
        if not (self.differ and (repeats := self._views.repeats)) or max(repeats.counts) < 5:
            return None
        shares = repeats.counts / self._sizes
        more = int(shares.argmax())
        by_size = shares[1 - more] * max(self._sizes[more] / self._sizes[1 - more], 1)
        if shares[more] < 2 * by_size and not repeats.are_apart:
            return None
        text = (
            f"{percent(shares[1])} of B's rows copy an earlier row, against {percent(shares[0])} "
            "of A's. Copies are not independent rows, so they can make columns seem to differ."
        )
        rows = [each.tolist() * (side == more) for side, each in enumerate(repeats.rows)]
        return Finding(text, float(np.ptp(shares)), rows)

    @property
    def _shown_rows(self) -> tuple[Sequence[Any], Sequence[Sequence[int]]]:
        """Tables, and positions in them."""
        found = [each.rows for each in self._changed if any(each.rows)]
        if self._repeats and (not found or self._repeats.effect >= self.effect):
            found.insert(0, self._repeats.rows)
        if found and not self._given_test:
            return self._samples.tables, found[0]
        return self._kernel_test.samples.tables, self._kernel_test.rows

    def _cells(self, column: int, component: int) -> Cells:
        return self._samples.schema.features[column].cells(self._samples.tables)[component]

    def _explain(self) -> list[Explained]:
        spare = [
            Explained(ColumnChange(name, self.pvalue, 1.0, f"only {'AB'[side]} has this column"))
            for name, side in self._samples.alone.items()
        ]
        verdicts, shared = self._views.verdicts, []
        for at in sorted(
            range(len(verdicts)), key=lambda c: (verdicts[c].pvalue, -verdicts[c].evidence)
        ):
            feature, pvalue = (
                self._samples.schema.features[at],
                max(verdicts[at].pvalue, self.pvalue),
            )
            text, effect, rows = self._finding(at, pvalue <= self.alpha)
            change = ColumnChange(feature.name, pvalue, effect, text)
            shared.append(Explained(change, rows, feature, verdicts[at]))
        return spare + shared

    def _finding(self, column: int, is_clear: bool) -> Finding:
        features, verdict = self._samples.schema.features, self._views.verdicts[column]
        cells, histogram = self._cells(column, verdict.component), verdict.histogram
        if not is_clear:
            return Finding("no clear change", findings.rough_effect(cells, histogram, self._sizes))
        found = self._relation(cells, verdict)
        if found is None or verdict.in_values:
            own = findings.of_values(cells, histogram, self._sizes, features[column].unit)
            # Any change of values moves the residuals too, by about as many rows.
            if found and found.effect > 2 * own.effect + 0.02:
                own = Finding(f"{own.text}; its values also {found.text}", found.effect, own.rows)
            found = own
        else:
            found = found._replace(text=f"its values look the same, but {found.text}")
        if features[column].length == 1:
            return found
        return found._replace(text=f"most of all in component {verdict.component}, {found.text}")

    def _relation(self, cells: Cells, verdict: Verdict) -> Finding | None:
        if verdict.partner is None:
            return None
        name = self._samples.schema.features[verdict.partner[0]].name
        pair = findings.of_pair(cells, self._cells(*verdict.partner), name, self._sizes)
        if verdict.departure is None:
            return pair
        found = findings.of_residuals(verdict.departure, name)
        return found._replace(effect=max(found.effect, pair.effect))
