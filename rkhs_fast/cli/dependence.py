"""An independence test as JSON, or as text for people."""

from __future__ import annotations

from rkhs_fast import __version__
from rkhs_fast.cli.encoding_notes import encoding_fields, encoding_lines
from rkhs_fast.cli.printing import print_blocks, print_json
from rkhs_fast.tables.accounts import caveats, column_fields, rows_used
from rkhs_fast.tables.independence import Dependence
from rkhs_fast.tables.messages import counted, listing


def print_dependence(found: Dependence, as_json: bool) -> None:
    samples, (x, y), result, alpha, seed = found
    (table,), count = samples.tables, len(result.null_distribution)
    kernels = result._shown_kernels
    if as_json:
        document = {
            "dependent": result.pvalue <= alpha,
            "pvalue": result.pvalue,
            "alpha": alpha,
            "hsic": result.hsic,
            "n": len(table),
            "dropped": samples.dropped[0],
            "x": x,
            "y": y,
            "categories": column_fields(samples)["categories"],
            **encoding_fields(samples),
            "kernel_x": kernels[0] if isinstance(kernels[0], str) else repr(kernels[0]),
            "kernel_y": kernels[1] if isinstance(kernels[1], str) else repr(kernels[1]),
            "blind_spot": result.blind_spot,
            "method": result.method,
            "rank": result.rank,
            "resamples": count,
            "seed": seed,
            "version": __version__,
        }
        print_json(document)
        return
    evidence = f"p = {result.pvalue:.3g}, level {alpha:g}"
    if result.pvalue <= alpha:
        verdict = [f"X and Y are dependent ({evidence})."]
    elif 1 / (count + (result.method != "exact")) > alpha:
        verdict = [
            f"Too few {'rows' if result.method == 'exact' else 'resamples'} to tell ({evidence})."
        ]
    else:
        verdict = [
            f"No evidence that X and Y are dependent ({evidence}).",
            "That does not show that they are independent: more rows may reveal a dependence.",
        ]
    how = f"all {count:,} pairings" if result.method == "exact" else counted(count, "permutation")
    print_blocks(
        [
            *verdict,
            "",
            f"File:     {rows_used(table, samples.dropped[0])}",
            f"X:        {listing(x)}, with {kernels[0]}",
            f"Y:        {listing(y)}, with {kernels[1]}",
            *encoding_lines(samples),
            f"HSIC:     {result.hsic:.4g}",
            f"Test:     {how}, seed {seed}",
            *caveats(result),
        ]
    )
