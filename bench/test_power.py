"""How often `compare` finds a planted fault at level 0.05, beside three other tests.

pytest bench/test_power.py --data FOLDER
"""

import numpy as np
import pytest

import rkhs_fast as rk
from bench import faults
from bench.peers import tables

ROWS, RUNS = 2000, 30
PEERS = {
    "each column": tables.each_column,
    "classifier": tables.classifier,
    "mmd_test": lambda x, y: rk.mmd_test(x, y, rng=0).pvalue,
}


@pytest.fixture
def table(request, dataset_name):
    with np.load(request.config.getoption("--data") / f"{dataset_name}.npz") as file:
        rows = file["X"]
    if len(rows) < 3 * ROWS:
        pytest.skip("too few rows")
    return rows


def test_planted_faults(table, report):
    powers, is_first = {}, []
    for name, fault in (faults.OF_A_COLUMN | faults.OF_ROWS).items():
        found = []
        for seed in range(RUNS):
            a, b, column = faults.planted(table, fault, ROWS, np.random.default_rng(seed))
            ours = rk.compare(a, b, rng=seed)
            found.append([ours.differ, *(peer(a, b) <= 0.05 for peer in PEERS.values())])
            if ours.differ and name in faults.OF_A_COLUMN:
                is_first.append(ours.columns[0].name == str(column))
        powers[name] = np.mean(found, axis=0)
    for name, power in zip(["compare", *PEERS], np.mean([*powers.values()], axis=0), strict=True):
        report(f"mean power of {name}", power)
    leads = {name: ours - max(peers) for name, (ours, *peers) in powers.items()}
    worst = min(leads, key=leads.get)
    report(f"least lead over the best peer: {worst}", leads[worst], at_least=-0.15)
    report("damaged column ranked first", np.mean(is_first), at_least=0.9)


@pytest.mark.parametrize("name", faults.PUBLISHED)
def test_published_problems(name, report):
    draw, published = faults.PUBLISHED[name]
    seeds = range(500)
    found = [rk.compare(*draw(1000, np.random.default_rng(s)), rng=s).differ for s in seeds]
    report("power", np.mean(found), at_least=published - 0.05)


def _sorted(rng):
    return [x[np.argsort(x[:, 0])] for x in rng.lognormal(size=(2, 700, 3)).cumsum(axis=2)]


def _patchy(rng):
    values = rng.normal(size=(2, 600, 5)).cumsum(axis=2)
    return np.where(rng.random(values.shape) < 0.35, np.nan, values)


NULLS = {
    "sorted": _sorted,
    "tied": lambda rng: rng.poisson(0.7, (2, 500, 4)).cumsum(axis=2),
    "patchy": _patchy,
    "very unequal": lambda rng: np.split(rng.standard_t(2, (5030, 3)).cumsum(axis=1), [30]),
    "tiny": lambda rng: np.split(rng.normal(size=(19, 2)), [7]),
}


@pytest.mark.parametrize("name", NULLS)
def test_level(name, report):
    """Over 1000 runs, chance moves a level of 0.05 by up to 0.014."""
    found = [rk.compare(*NULLS[name](np.random.default_rng(s)), rng=s).differ for s in range(1000)]
    report("level", np.mean(found), at_most=0.064)
