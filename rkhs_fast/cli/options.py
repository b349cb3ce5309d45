"""Options that several commands share, and the parsing of their values."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from rkhs_fast.tables.table import ReadOptions

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _level(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise BadParameter("it must lie between 0 and 1")
    return alpha


OnlyColumns = Annotated[
    list[str] | None, Option(metavar="A,B", help="Use only these columns. Repeatable.")
]
Ignore = Annotated[
    list[str] | None, Option(metavar="A,B", help="Leave out these columns. Repeatable.")
]
Categorical = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Take these columns as categories, as written. Repeatable."),
]
DropMissing = Annotated[
    bool,
    Option("--drop-missing", help="Drop rows with a missing or non-numeric cell among numbers."),
]
DropMissingFromKernel = Annotated[
    bool,
    Option("--drop-missing", help="For --kernel, --bandwidth and --metric: drop incomplete rows."),
]
FailAbove = Annotated[
    float | None,
    Option(
        min=0,
        max=1,
        metavar="EFFECT",
        help="Exit with code 3 if the tables differ by this share of rows or more, as in 0.05.",
    ),
]


class FormatName(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    NPY = "npy"
    SVMLIGHT = "svmlight"


_EACH = "Give it once for all files, or once for each."
File = Annotated[str, Argument(metavar="FILE", help="A CSV, TSV, Parquet, NPY or svmlight file.")]
Format = Annotated[
    list[FormatName] | None,
    Option("--format", case_sensitive=False, help=f"Default: found from the content. {_EACH}"),
]
Encoding = Annotated[list[str] | None, Option(metavar="NAME", help=f"Default: UTF-8. {_EACH}")]
Separator = Annotated[
    list[str] | None,
    Option(metavar="CHARACTER", help=f"What separates cells; also tab or space. {_EACH}"),
]
Skip = Annotated[
    list[int] | None,
    Option(min=0, metavar="ROWS", help=f"How many rows come before the table. {_EACH}"),
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether a text table starts with column names."),
]
Decimal = Annotated[
    Literal["point", "comma"] | None, Option(help="The decimal mark, where a file is ambiguous.")
]


KERNEL_NAMES = (
    "gaussian, laplacian, matern, inverse-multiquadric, bspline, sinc, linear, polynomial, "
    "energy or constant; for example matern:nu=2.5"
)


def _kernel(default: str) -> Any:
    return Option(metavar="NAME[:KEY=VALUE]", help=f"{KERNEL_NAMES}. Default: {default}.")


def _bandwidth(default: str) -> Any:
    return Option(
        metavar="H[,H...]",
        help="One number, or one for each column, in the data's own units. "
        f"Default: {default}, on columns scaled by their spread.",
    )


Kernel = Annotated[str | None, _kernel("no single kernel, but many views of the rows")]
Bandwidth = Annotated[str | None, _bandwidth("the median distance")]
ModelKernel = Annotated[str | None, _kernel("gaussian")]
ModelBandwidth = Annotated[str | None, _bandwidth("chosen from the data")]


class MetricName(StrEnum):
    WASSERSTEIN = "wasserstein"
    DUDLEY = "dudley"
    TV = "tv"
    MMD = "mmd"


Metric = Annotated[
    list[MetricName] | None,
    Option(case_sensitive=False, help="Also measure this distance. Repeatable."),
]
RawUnits = Annotated[
    bool,
    Option(
        "--raw-units",
        help="Measure wasserstein and dudley in the data's own units. "
        "Default: on columns scaled by their spread.",
    ),
]
Seed = Annotated[int | None, Option(min=0, help="Random seed. Default: drawn, and reported.")]
Resamples = Annotated[int, Option(min=1, help="How many permutations the test draws.")]
Alpha = Annotated[float, Option(callback=_level, help="The level of the verdict.")]
Threads = Annotated[
    int | None, Option(min=1, help="How many threads. Default: this process's share.")
]
Precision = Annotated[Literal["double", "single"], Option(help="Arithmetic of kernel values.")]
Device = Annotated[Literal["cpu", "cuda"], Option(help="Where kernel values are computed.")]
Memory = Annotated[
    str | None, Option(metavar="SIZE", help="Working memory, as in 4GB. Default: most of it.")
]
Mpi = Annotated[bool, Option("--mpi", help="Share the work between the ranks of an MPI job.")]
Checkpoint = Annotated[
    str | None, Option(metavar="FOLDER", help="Keep finished work here, and resume from it.")
]
Rank = Annotated[
    int | None,
    Option(min=1, help="Approximate the kernel by this many features, in time linear in the rows."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def names_in(values: Sequence[str] | None) -> list[str]:
    """Split repeated, comma-separated values. Double quotes protect a comma in a name."""
    rows = csv.reader((" ".join(value.split()) for value in values or ()), skipinitialspace=True)
    return [name for row in rows for name in row if name]


def read_options(
    file_count: int,
    formats: Sequence[FormatName] | None,
    encodings: Sequence[str] | None,
    separators: Sequence[str] | None,
    skips: Sequence[int] | None,
    header: bool | None,
    decimal: str | None,
    verbatim: Sequence[str] = (),
) -> list[ReadOptions]:
    """How to read each file."""
    from rkhs_fast.tables.table import ReadOptions

    def for_each(option: str, values: Sequence[Any] | None) -> list[Any]:
        given = list(values or [None])
        if len(given) not in (1, file_count):
            raise BadParameter("give it once, or once for each file", param_hint=option)
        return given * (file_count // len(given))

    characters = [_SEPARATOR_NAMES.get(each.lower(), each) for each in separators or ()]
    if any(len(each) != 1 or each in '"\r\n' for each in characters):
        raise BadParameter("it must be one character, or tab or space", param_hint="--sep")
    mark = None if decimal is None else {"point": ".", "comma": ","}[decimal]
    return [
        ReadOptions(
            encoding or "utf-8", header, mark, separator, skip, file_format, tuple(verbatim)
        )
        for encoding, separator, skip, file_format in zip(
            for_each("--encoding", encodings),
            for_each("--sep", characters),
            for_each("--skip", skips),
            for_each("--format", formats),
            strict=True,
        )
    ]
