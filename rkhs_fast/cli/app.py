"""The commands. Each imports its work when it runs, so that `--help` stays quick."""

from __future__ import annotations

from typing import Annotated, Literal

from typer import Argument, BadParameter, Exit, Option, Typer

from rkhs_fast import __version__
from rkhs_fast.cli import options
from rkhs_fast.cli.running import run

_EXIT_FOR_A_LARGE_EFFECT = 3

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rkhs-fast {__version__}")
        raise Exit


@app.callback()
def _commands(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compare distributions, and fit models, with kernels."""


@app.command()
def compare(
    first: Annotated[str, Argument(metavar="A", help="A CSV, TSV, Parquet, NPY or svmlight file.")],
    second: Annotated[str | None, Argument(metavar="B", help="The file to compare with.")] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Compare the two groups of rows in one file.")
    ] = None,
    groups: Annotated[
        list[str] | None, Option(metavar="A,B", help="Which two values of --by to compare.")
    ] = None,
    columns: options.OnlyColumns = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    fail_above: options.FailAbove = None,
    drop_missing: options.DropMissingFromKernel = False,
    file_format: options.Format = None,
    encoding: options.Encoding = None,
    sep: options.Separator = None,
    skip: options.Skip = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    kernel: options.Kernel = None,
    bandwidth: options.Bandwidth = None,
    metric: options.Metric = None,
    raw_units: options.RawUnits = False,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Save a one-page picture: .png, .svg or .pdf.")
    ] = None,
    alpha: options.Alpha = 0.05,
    resamples: options.Resamples = 999,
    rank: options.Rank = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    precision: options.Precision = "double",
    device: options.Device = "cpu",
    memory: options.Memory = None,
    mpi: options.Mpi = False,
    checkpoint: options.Checkpoint = None,
    as_json: options.Json = False,
) -> None:
    """Test whether two tables come from one distribution."""
    if (second is None) == (by is None):
        raise BadParameter("give two files, or one file and --by COLUMN")
    if groups and by is None:
        raise BadParameter("it needs --by COLUMN", param_hint="--groups")

    from rkhs_fast.cli.kernel_choice import parse_kernel
    from rkhs_fast.cli.picture import check_picture, save_picture
    from rkhs_fast.cli.report import print_comparison
    from rkhs_fast.tables.comparing import run_comparison
    from rkhs_fast.tables.reading import read_tables
    from rkhs_fast.tables.samples import Selection, prepare_samples
    from rkhs_fast.tables.testing import TestOptions

    metrics = [name.value for name in metric or ()]
    test = TestOptions(parse_kernel(kernel, bandwidth), alpha, resamples, seed, rank)
    selection = Selection(
        options.names_in(columns),
        options.names_in(ignore),
        drop_missing,
        by,
        options.names_in(groups),
        options.names_in(categorical),
    )
    paths = [first] if second is None else [first, second]
    how = options.read_options(
        len(paths), file_format, encoding, sep, skip, header, decimal, selection.verbatim
    )
    if plot is not None:
        check_picture(plot, *paths)

    def work() -> bool:
        samples = prepare_samples(read_tables(paths, how), selection)
        comparison = run_comparison(samples, test, drop_missing=drop_missing, always_rows=as_json)
        # The picture comes first, since a closed pipe ends the command. If it fails, the report
        # is still due.
        try:
            if plot is not None:
                save_picture(comparison, plot)
        finally:
            print_comparison(comparison, as_json, metrics, raw_units, drop_missing)
        return fail_above is not None and comparison.differ and comparison.effect >= fail_above

    settings = {"threads": threads, "precision": precision, "device": device, "memory": memory}
    if run(work, mpi, checkpoint=checkpoint, **settings):
        raise Exit(_EXIT_FOR_A_LARGE_EFFECT)


@app.command()
def independence(
    file: options.File,
    x: Annotated[list[str], Option("--x", metavar="A,B", help="One variable's columns.")],
    y: Annotated[list[str], Option("--y", metavar="A,B", help="The other variable's columns.")],
    categorical: options.Categorical = None,
    drop_missing: options.DropMissing = False,
    file_format: options.Format = None,
    encoding: options.Encoding = None,
    sep: options.Separator = None,
    skip: options.Skip = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    kernel: options.ModelKernel = None,
    alpha: options.Alpha = 0.05,
    resamples: options.Resamples = 999,
    rank: options.Rank = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    precision: options.Precision = "double",
    device: options.Device = "cpu",
    memory: options.Memory = None,
    mpi: options.Mpi = False,
    checkpoint: options.Checkpoint = None,
    as_json: options.Json = False,
) -> None:
    """Test whether some columns of a table are independent of others."""
    from rkhs_fast.cli.dependence import print_dependence
    from rkhs_fast.cli.kernel_choice import parse_kernel
    from rkhs_fast.tables.independence import run_independence
    from rkhs_fast.tables.reading import read_tables
    from rkhs_fast.tables.samples import Selection
    from rkhs_fast.tables.testing import TestOptions

    test = TestOptions(parse_kernel(kernel, None), alpha, resamples, seed, rank)
    selection = Selection(drop_missing=drop_missing, categorical=options.names_in(categorical))
    how = options.read_options(
        1, file_format, encoding, sep, skip, header, decimal, selection.verbatim
    )

    def work() -> None:
        (table,) = read_tables([file], how)
        x_names, y_names = options.names_in(x), options.names_in(y)
        print_dependence(run_independence(table, x_names, y_names, selection, test), as_json)

    settings = {"threads": threads, "precision": precision, "device": device, "memory": memory}
    run(work, mpi, checkpoint=checkpoint, **settings)


@app.command()
def fit(
    file: options.File,
    output: Annotated[str, Option(metavar="MODEL", help="Where to save the model.")],
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="What to predict. Default in svmlight: the label."),
    ] = None,
    model: Annotated[
        Literal["svc", "svr", "ridge"] | None,
        Option(case_sensitive=False, help="Default: svc for classes, ridge for quantities."),
    ] = None,
    kernel: options.ModelKernel = None,
    bandwidth: options.ModelBandwidth = None,
    cost: Annotated[
        float | None, Option("-C", "--cost", help="svc, svr: the cost of errors. Default: 1.")
    ] = None,
    epsilon: Annotated[
        float | None,
        Option(
            min=0, help="svr: the error that is free, in the target's units. Default: 0.1 spreads."
        ),
    ] = None,
    alpha: Annotated[float | None, Option(min=0, help="ridge: the penalty. Default: 1.")] = None,
    rank: Annotated[
        int | None, Option(min=1, help="ridge: use this many centres. Default: every row.")
    ] = None,
    columns: options.OnlyColumns = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    drop_missing: options.DropMissing = False,
    file_format: options.Format = None,
    encoding: options.Encoding = None,
    sep: options.Separator = None,
    skip: options.Skip = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    threads: options.Threads = None,
    precision: options.Precision = "double",
    device: options.Device = "cpu",
    memory: options.Memory = None,
    mpi: options.Mpi = False,
    as_json: options.Json = False,
) -> None:
    """Fit a model that predicts one column of a table from the others."""
    from rkhs_fast.cli.kernel_choice import parse_kernel
    from rkhs_fast.cli.outputs import check_output
    from rkhs_fast.cli.summary import print_summary
    from rkhs_fast.tables.modelling.fit import FitOptions, run_fit
    from rkhs_fast.tables.reading import read_tables
    from rkhs_fast.tables.samples import Selection

    check_output(output, file)
    parameters = {"C": cost, "epsilon": epsilon, "alpha": alpha, "rank": rank}
    chosen = parse_kernel(kernel, bandwidth)
    is_default = bandwidth is None and chosen == parse_kernel("gaussian", None)
    wanted = FitOptions(target, model, None if is_default else chosen, parameters)
    selection = Selection(
        options.names_in(columns),
        options.names_in(ignore),
        drop_missing,
        categorical=options.names_in(categorical),
    )
    verbatim = [*selection.verbatim, *([] if target is None else [target])]
    how = options.read_options(1, file_format, encoding, sep, skip, header, decimal, verbatim)

    def work() -> None:
        (table,) = read_tables([file], how)
        print_summary(run_fit(table, selection, wanted, output), as_json)

    run(work, mpi, threads=threads, precision=precision, device=device, memory=memory)


@app.command()
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A model that fit or Python saved.")],
    file: Annotated[str, Argument(metavar="FILE", help="The rows to predict.")],
    output: Annotated[
        str | None, Option(metavar="FILE", help="Where to write. Default: standard output.")
    ] = None,
    drop_missing: Annotated[
        bool,
        Option("--drop-missing", help="Skip rows with a missing number or an unseen category."),
    ] = False,
    file_format: options.Format = None,
    encoding: options.Encoding = None,
    sep: options.Separator = None,
    skip: options.Skip = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    threads: options.Threads = None,
    precision: options.Precision = "double",
    device: options.Device = "cpu",
    memory: options.Memory = None,
    mpi: options.Mpi = False,
    as_json: options.Json = False,
) -> None:
    """Write a saved model's prediction for each row of a table, as CSV."""
    from rkhs_fast.cli.outputs import check_output
    from rkhs_fast.cli.predictions import write_predictions
    from rkhs_fast.tables.modelling.predict import run_predict

    if output is not None:
        check_output(output, model, file)
    (how,) = options.read_options(1, file_format, encoding, sep, skip, header, decimal)

    def work() -> None:
        write_predictions(run_predict(model, file, how, drop_missing), output, as_json)

    run(work, mpi, threads=threads, precision=precision, device=device, memory=memory)


@app.command()
def kernel(
    name: Annotated[str, Argument(metavar="NAME[:KEY=VALUE]", help=f"{options.KERNEL_NAMES}.")],
    bandwidth: Annotated[
        str | None, Option(metavar="H[,H...]", help="One number, or one for each column.")
    ] = None,
    domain: Annotated[
        Literal["all", "compact"], Option(help="Whether the data may be unbounded, or not.")
    ] = "all",
    as_json: options.Json = False,
) -> None:
    """Say which differences between distributions a kernel can see."""
    from rkhs_fast.cli.diagnosis import print_diagnosis

    print_diagnosis(name, bandwidth, domain, as_json)


@app.command()
def warmup(
    kernel: Annotated[
        list[str] | None,
        Option(metavar="NAME[:KEY=VALUE]", help="Compile this kernel too. Repeatable."),
    ] = None,
    precision: options.Precision = "double",
) -> None:
    """Fill the compile cache ahead of a job. Run it on the type of processor that the job gets."""
    from rkhs_fast.cli.kernel_choice import parse_kernel
    from rkhs_fast.cli.preparing import warm_up

    kernels = [parse_kernel(name, None) for name in (None, *(kernel or ()))]
    run(lambda: warm_up(kernels), precision=precision)


@app.command()
def info(as_json: options.Json = False) -> None:
    """Show the threads, vector width, memory, cache and devices that a job would use."""
    from rkhs_fast.cli.preparing import print_info

    print_info(as_json)


@app.command()
def demo(as_json: options.Json = False) -> None:
    """Compare malignant and benign tumours, in data that scikit-learn ships."""
    from rkhs_fast.cli.demo import run_demo
    from rkhs_fast.cli.report import print_comparison

    print_comparison(run_demo(), as_json)
