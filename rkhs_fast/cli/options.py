"""Options that several commands share, and the parsing of their values."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

if TYPE_CHECKING:
    from rkhs_fast.cli.reading.table import ReadOptions


def _level(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise BadParameter("it must lie between 0 and 1")
    return alpha


Columns = Annotated[
    list[str] | None, Option(metavar="A,B", help="Use only these columns. Repeatable.")
]
Ignore = Annotated[
    list[str] | None, Option(metavar="A,B", help="Leave out these columns. Repeatable.")
]
DropMissing = Annotated[
    bool,
    Option("--drop-missing", help="Drop rows with a missing or non-numeric cell among numbers."),
]
Encoding = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Text encoding, once for all files or once each. Default: UTF-8."),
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


Kernel = Annotated[str | None, _kernel("Gaussians at a ladder of bandwidths")]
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
    file_count: int, encodings: Sequence[str] | None, header: bool | None, decimal: str | None
) -> list[ReadOptions]:
    """How to read each file."""
    from rkhs_fast.cli.reading.table import ReadOptions

    each = list(encodings or ["utf-8"])
    if len(each) == 1:
        each *= file_count
    if len(each) != file_count:
        raise BadParameter("give it once, or once for each file", param_hint="--encoding")
    mark = None if decimal is None else {"point": ".", "comma": ","}[decimal]
    return [ReadOptions(encoding, header, mark) for encoding in each]
