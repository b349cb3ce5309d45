"""Measures one case, in a process of its own that starts with an empty compile cache."""

import contextlib
import json
import sys
import time
import tracemalloc
import warnings

import rkhs_fast as rk
from bench.survey import answers
from bench.survey.cases import CASES

_LONGEST_PEER_SECONDS, _SECONDS_EACH, _MOST_RUNS = 15, 0.3, 40


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def best_of(call):
    time.sleep(0.1)  # lets the last contender's threads stop spinning
    times = [timed(call)]
    while sum(times) < _SECONDS_EACH and len(times) < _MOST_RUNS:
        times.append(timed(call))
    return min(times)


def measure(job):
    case, found, last = CASES[job], {}, {}
    for label, size in case.sizes.items():
        started = time.perf_counter()
        ours, peers = case.make(size)
        if not found:
            ours()
            found["first call"] = time.perf_counter() - started
            for peer in peers.values():
                peer()  # some compile too
        elif case.table == "commands":
            ours()  # more rows may need code that is not yet compiled
        if label == "usual":
            for peer in peers.values():
                answers.check(job, ours, peer)
        contenders = {"ours": ours} | {
            name: peer
            for name, peer in peers.items()
            if label != "ten times" or last[name] * 10**case.growth < _LONGEST_PEER_SECONDS
        }
        rounds = [{name: best_of(call) for name, call in contenders.items()}]
        while len(rounds) < 3 and (sum(rounds[-1].values()) < (0.5 if len(rounds) > 1 else 5)):
            rounds.append({name: best_of(call) for name, call in contenders.items()})
        last = {name: min(each[name] for each in rounds) for name in contenders}
        found[label] = {"size": size, "seconds": last}
        if label in ("usual", "ten times") and case.table != "commands":
            tracemalloc.start()
            ours()
            found[label]["megabytes"] = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
    return found


if __name__ == "__main__":
    rk.set_config(progress=False)
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(sys.stderr):
        result = measure(sys.argv[1])
    print(json.dumps(result))
