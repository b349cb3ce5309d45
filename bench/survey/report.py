"""The survey's results as Markdown tables and as a chart."""

import re

from bench.survey.cases import CASES

_SIZED = ["against", "100 rows", "usual rows", "usual", "ten times", "MB: usual, ten times"]


def ratio(cell):
    """The fastest peer's time over ours, and its name."""
    peers = {name: seconds for name, seconds in cell["seconds"].items() if name != "ours"}
    best = min(peers, key=peers.get, default=None)
    return best and (peers[best] / cell["seconds"]["ours"], best)


def _rounded(value):
    return f"{float(f'{value:.2g}'):g}"


def _seconds(value):
    return f"{_rounded(value)} s" if value >= 0.1 else f"{_rounded(1000 * value)} ms"


def _cell(cell, goal):
    time = _seconds(cell["seconds"]["ours"])
    if not ratio(cell):
        return time
    text = f"{_rounded(ratio(cell)[0])}x"
    return f"{text if ratio(cell)[0] >= goal else f'**{text}**'} ({time})"


def row_of(name, found):
    cells = [_cell(found[label], 1 if label == "100 rows" else 2) for label in CASES[name].sizes]
    if "usual" in found:
        memory = [
            _rounded(cell["megabytes"])
            for cell in (found["usual"], found["ten times"])
            if "megabytes" in cell
        ]
        cells[1:1] = [f"{found['usual']['size']:,}"]
        cells = [ratio(found["usual"])[1], *cells, ", ".join(memory)]
    return f"| {' | '.join([name, *cells, _seconds(found['first call'])])} |"


def write_tables(results, page):
    text = page.read_text()
    for table in dict.fromkeys(case.table for case in CASES.values()):
        names = [name for name, case in CASES.items() if case.table == table]
        sizes = CASES[names[0]].sizes
        headings = ["", *(_SIZED if "usual" in sizes else sizes), "first call"]
        lines = [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]
        lines += [row_of(name, results[name]) for name in names]
        block = f"<!-- survey: {table} -->\n{chr(10).join(lines)}\n<!-- end -->"
        text = re.sub(f"(?s)<!-- survey: {table} -->.*?<!-- end -->", block, text)
    page.write_text(text)


def draw_chart(results, path):
    from matplotlib.figure import Figure

    names = [name for name, case in CASES.items() if case.table in ("jobs", "estimators")]
    found = sorted((*ratio(results[name]["usual"]), name) for name in names)
    figure = Figure(figsize=(8, 0.8 + 0.21 * len(found)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{name}  ·  {peer}" for _, peer, name in found]
    bars = axes.barh(labels, [value - 1 for value, _, _ in found], left=1, color="#3b75af")
    axes.bar_label(bars, [f"{_rounded(value)}x" for value, _, _ in found], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="times as fast as the peer named, at the usual size")
    axes.set_xlim(min(found[0][0], 1) / 2.5, 2.5 * found[-1][0])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.margins(y=0.01)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=90)
