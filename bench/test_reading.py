"""Reading a text table, with all its checks, beside pandas."""

import numpy as np
import pandas as pd
import pytest

from rkhs_fast.tables.reading import read_tables
from rkhs_fast.tables.table import ReadOptions


@pytest.mark.parametrize("kind", ["fractions", "whole", "mixed"])
def test_a_million_rows(kind, race, report, rng, tmp_path):
    values = rng.normal(size=(1_000_000, 10)).round(6)
    frame = pd.DataFrame((values * 1000).astype(int) if kind == "whole" else values).add_prefix("x")
    if kind == "mixed":
        frame["x0"], frame["x1"] = rng.choice(["red", "green", "blue"], (2, len(frame)))
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    seconds, results = race(
        lambda: read_tables([str(path)], [ReadOptions()])[0], {"pandas": lambda: pd.read_csv(path)}
    )
    assert np.array_equal(results["ours"].columns[-1].numbers, frame["x9"])
    report("time over pandas'", seconds["ours"] / seconds["pandas"], at_most=1.2, seconds=seconds)
