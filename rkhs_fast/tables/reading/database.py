"""DuckDB relations to columns, without a Python object for each cell.

Columns are addressed by position, so that no text from a user ever becomes SQL.
"""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from numpy.typing import NDArray

from rkhs_fast.aliases import Array
from rkhs_fast.data.rounding import reaches_inexact_integers
from rkhs_fast.runtime.config import get_config
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.tables.arrays import as_written
from rkhs_fast.tables.cells import CODE, fold, number_pattern
from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.table import Column

_NUMERIC_TYPES = ("int", "integer", "float", "double", "decimal")
_WORDY_SHARE = 0.01  # of cells. With fewer words than that, a column holds numbers and typos.


@contextmanager
def connect(path: str, kind: str) -> Iterator[DuckDBPyConnection]:
    """Open a database that fetches and writes nothing, in order to read `path` as this `kind`."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",  # the columns have to fit in memory anyway
        "threads": get_config().thread_count,
    }
    with duckdb.connect(config=settings) as database:
        database.execute("SET enable_progress_bar = false")  # it draws on standard output
        try:
            yield database
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"cannot read {path} as {kind}: {reason}") from None
        except RuntimeError as error:
            if "interrupted" in str(error):  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise


def require_room(path: str, rows: int, columns: int) -> None:
    """A small compressed file may hold a huge table."""
    purpose = f"holding the {rows:,} rows of {path}"
    require_memory(8 * rows * (columns + 1), purpose, "use a sample of them")


def literal_path(path: str | Path) -> str:
    """The path in a form that DuckDB takes for neither a pattern nor a URL."""
    return glob.escape(str(Path(path).absolute()))


def fetch_columns(
    database: DuckDBPyConnection,
    cells: DuckDBPyRelation,
    names: Sequence[str],
    decimal: str | None,
    known_words: Sequence[list[str]] = (),
) -> list[Column]:
    """Read all cells as numbers, and then the text of those that are not.

    A column that holds only numbers and its `known_words` needs no second pass.
    """
    is_numeric = [kind.id.endswith(_NUMERIC_TYPES) for kind in cells.types]
    casts = [
        f"#{position}::DOUBLE" if numeric else _plain_number(f"#{position}::VARCHAR", decimal)
        for position, numeric in enumerate(is_numeric, start=1)
    ]
    coded = [n for n, words in enumerate(known_words) if words and not is_numeric[n]]
    for n in coded:
        database.execute(f"SET VARIABLE words{n} = ?", [known_words[n]])
    places = [
        f"coalesce(list_position(getvariable('words{n}'), coalesce(#{n + 1}, '')), 0) - 1"
        for n in coded
    ]
    fetched = fetch(
        cells.project(", ".join(f"{each} AS n{n}" for n, each in enumerate(casts + places)))
    )
    columns = [
        Column.of_array(name, values) if numeric else Column(name, values)
        for name, values, numeric in zip(names, fetched, is_numeric, strict=False)
    ]
    for n, codes in zip(coded, fetched[len(names) :], strict=True):
        if np.array_equal(codes < 0, np.isfinite(numbers := columns[n].numbers)):
            numbers[np.isinf(numbers)] = np.nan
            columns[n] = replace(columns[n], codes=codes, words=known_words[n])
    del fetched
    worded = [
        n
        for n, each in enumerate(columns)
        if not (is_numeric[n] or each.codes is not None or np.isfinite(each.numbers).all())
    ]
    if worded:
        texts = (
            f"CASE WHEN isfinite({casts[n]}) THEN NULL ELSE coalesce(#{n + 1}::VARCHAR, '') END "
            f"AS word{n}"
            for n in worded
        )
        cells.project(", ".join(texts)).create("words")
        for n in worded:
            columns[n] = _with_words(database, f"word{n}", names[n], columns[n].numbers, decimal)
        database.execute("DROP TABLE words")
    return [
        replace(column, float_bytes=4) if kind.id == "float" else column
        for column, kind in zip(columns, cells.types, strict=True)
    ]


def with_spellings(
    cells: DuckDBPyRelation, columns: list[Column], verbatim: Sequence[str], *, padded: bool = True
) -> list[Column]:
    """Add the text of the numbers that may be labels: those in `verbatim` columns, those among
    words, and codes such as 0042. `padded` says whether any number may have a leading zero.
    """
    numeric = {n: c for n, c in enumerate(columns) if len(c.filled_numbers)}
    suspects = [
        n
        for n, column in numeric.items()
        if (padded or reaches_inexact_integers(column.filled_numbers)) and column.is_whole
    ]
    coded = set()
    if suspects:
        tests = (f"bool_or(regexp_full_match(#{n + 1}::VARCHAR, '{CODE}'))" for n in suspects)
        (found,) = cells.aggregate(", ".join(tests)).fetchall()
        coded = {n for n, is_coded in zip(suspects, found, strict=True) if is_coded}
    named = set(map(fold, verbatim))
    wanted = [n for n, c in numeric.items() if n in coded or fold(c.name) in named or _is_wordy(c)]
    if not wanted:
        return columns
    texts = fetch(cells.project(", ".join(f"#{n + 1}::VARCHAR AS text{n}" for n in wanted)))
    columns = list(columns)
    for n, text in zip(wanted, texts, strict=True):
        written = as_written(columns[n].name, text.tolist())
        columns[n] = replace(columns[n], written=written, kind="codes" if n in coded else "")
    return columns


def _is_wordy(column: Column) -> bool:
    if column.codes is None:
        return False
    return bool(np.mean((column.codes >= 0) & ~column.missing) >= _WORDY_SHARE)


def marked_numerals(cells: DuckDBPyRelation) -> list[str]:
    """A cell of each shape that digits with a point or a comma take in these columns of text."""
    every = ", ".join(f"#{position}" for position in range(1, len(cells.types) + 1))
    found = (
        cells.project(f"unnest([{every}]) AS cell")
        .filter("(contains(cell, '.') OR contains(cell, ',')) AND cell !~ '(?s).*[a-df-zA-DF-Z].*'")
        .aggregate("min(cell)", r"regexp_replace(cell, '\B\d|[1-9]', '1', 'g')")
    )
    return [cell for (cell,) in found.fetchall()]


def _plain_number(text: str, decimal: str | None) -> str:
    """SQL for the quick reading, which leaves thousands marks to `_with_words`."""
    # DuckDB would read the code "2024_01" as a number, and also a row caught between ditto marks.
    # A cast that fails is slow, so text that starts with a letter is not tried.
    unusual, plain = f"{text} > ':' OR contains({text}, '_') OR starts_with({text}, chr(10))", text
    if decimal == ",":
        unusual, plain = f"{unusual} OR contains({text}, '.')", f"replace({text}, ',', '.')"
    number = f"CASE WHEN {unusual} THEN NULL ELSE TRY_CAST({plain} AS DOUBLE) END"
    return f"coalesce({number}, 'nan'::DOUBLE)"


def _with_words(
    database: DuckDBPyConnection, field: str, name: str, numbers: Array, decimal: str | None
) -> Column:
    database.execute(
        f"""CREATE OR REPLACE TABLE vocabulary AS
        SELECT word, CASE WHEN regexp_full_match(trim(word), $pattern) THEN TRY_CAST(
            regexp_replace(translate(word, $marks, '.-'), '[^-+.0-9eE]', '', 'g') AS DOUBLE
        ) END AS number
        FROM (SELECT DISTINCT {field} AS word FROM words WHERE {field} IS NOT NULL)""",
        # `translate` deletes a third mark, for which it has no replacement.
        {"pattern": number_pattern(decimal), "marks": ",−." if decimal == "," else ".−"},
    )
    words, values = fetch(
        database.sql(
            "SELECT CASE WHEN isfinite(number) THEN '' ELSE word END, number FROM vocabulary"
        )
    )
    rows, entries = fetch(
        database.sql(
            f"SELECT words.rowid AS row, vocabulary.rowid AS entry "
            f"FROM words JOIN vocabulary ON {field} = word"
        )
    )
    values = np.ma.filled(values, np.nan)
    is_word = ~np.isfinite(values)
    numbers[rows] = np.where(is_word, np.nan, values)[entries]
    codes = np.full(len(numbers), -1, np.int32)
    codes[rows] = np.where(is_word, np.cumsum(is_word) - 1, -1)[entries]
    return Column(name, numbers, codes, words[is_word].tolist())


def fetch(relation: DuckDBPyRelation) -> list[NDArray[Any]]:
    return [np.asanyarray(values) for values in relation.fetchnumpy().values()]
