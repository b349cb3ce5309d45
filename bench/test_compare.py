"""The time and memory that `compare` takes."""

from functools import partial

import numpy as np
import pytest

import rkhs_fast as rk
from bench import faults
from bench.conftest import PEAK_MEMORY
from bench.peers import tables

MILLION = 1_000_000


@pytest.mark.parametrize("fault", [None, "broken join"])
def test_a_million_rows(fault, race, report, rng):
    x, y = rng.normal(size=(2, MILLION, 20)) @ (np.eye(20) + 0.3 * rng.normal(size=(20, 20)))
    y = faults.OF_A_COLUMN[fault](y, None, 3, rng) if fault else y
    peers = {peer.__name__: partial(peer, x, y) for peer in (tables.each_column, tables.classifier)}
    seconds, results = race(lambda: rk.compare(x, y, rng=0), peers, rounds=3, patience=10)
    assert not fault or results["ours"].columns[0].name == "3"
    ratio = min(seconds[name] for name in peers) / seconds["ours"]
    report("times the faster peer", ratio, at_least=2, seconds=seconds)


def test_two_thousand_rows(dataset, dataset_name, race, report):
    x, y = np.split(dataset(dataset_name)[0][:4000], 2)
    peers = {"classifier": partial(tables.classifier, x, y)}
    seconds, _ = race(lambda: rk.compare(x, y, rng=0), peers)
    ratio = seconds["classifier"] / seconds["ours"]
    report("times the classifier", ratio, at_least=1, seconds=seconds)


def test_memory(python, report):
    script = f"""{PEAK_MEMORY}
    import numpy as np, rkhs_fast as rk
    x, y = np.random.default_rng(0).normal(size=(2, {MILLION}, 20))
    rk.compare(x[:500], y[:500])
    before = megabytes("VmRSS")
    rk.compare(x, y)
    print(megabytes("VmHWM") - before)
    """
    report("MB beyond the data", float(python(script)[0]), at_most=500)
