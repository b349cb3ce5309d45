"""Summary rows below a table, which would otherwise pass for data."""

from __future__ import annotations

import math
import re

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.tables.cells import fold
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.table import Table

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal):?")
_MEAN = re.compile(r"(mean|average|avg|all):?")
_LAST_ROWS = 3
# Fewer rows, or fewer sums, could add up by chance.
_FEWEST_TERMS, _ENOUGH_TERMS_ALONE = 3, 10


@np.errstate(over="ignore", invalid="ignore")
def refuse_totals(table: Table) -> None:
    """Refuse a table in which one of the last rows sums up those above."""
    for position in range(max(len(table) - _LAST_ROWS, 2), len(table)):
        if _is_summary(table, position):
            raise InputError(
                f"{table.source}, row {table.rows[position]} holds totals or averages of the rows "
                "above it, not data: delete it"
            )


def _is_summary(table: Table, position: int) -> bool:
    labels = [
        fold(column.text(position))
        for column in table.columns
        if np.isnan(column.numbers[position]) and column.is_alone(position)
    ]
    filled = [column.numbers for column in table.columns if not np.isnan(column.numbers[position])]
    if any(map(_TOTAL.fullmatch, labels)):
        return any(_could_be_total(numbers[position], numbers[:position]) for numbers in filled)
    is_mean = any(map(_MEAN.fullmatch, labels))
    matches = most_terms = 0
    for tried, numbers in enumerate(filled):
        if 2 * (tried - matches) > len(filled):
            return False
        above = numbers[:position]
        if np.isnan(total := above.sum()):
            above = above[~np.isnan(above)]
            total = above.sum()
        summary = total / len(above) if is_mean else total
        is_close = math.isclose(numbers[position], summary, rel_tol=1e-2 if is_mean else 1e-5)
        if is_close and (terms := np.count_nonzero(above)) >= _FEWEST_TERMS:
            # Small whole numbers of both signs often add up to one of themselves.
            matches += is_mean or not above.min() <= summary <= above.max()
            most_terms = max(most_terms, int(terms))
    is_telling = is_mean or matches > 1 or most_terms >= _ENOUGH_TERMS_ALONE
    return is_telling and 2 * matches >= max(len(filled), 1)


def _could_be_total(value: float, above: Array) -> bool:
    """Whether it is their sum or mean, or more than the sum, as when rows have been deleted."""
    above = above[~np.isnan(above)]
    if not above.any():
        return False
    total = above.sum()
    if math.isclose(value, total, rel_tol=1e-2) or (above.min() >= 0 and value > total):
        return True
    return value not in above and math.isclose(value, total / len(above), rel_tol=1e-3)
