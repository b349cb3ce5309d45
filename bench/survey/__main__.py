"""Runs the cases, and writes their tables into docs/performance.md and the README's chart."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.survey.cases import CASES
from bench.survey.report import draw_chart, row_of, write_tables

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / ".benchmarks" / "survey.json"


def run(name, cold):
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        environment |= {"NUMBA_CACHE_DIR": folder} if cold else {}
        command = [sys.executable, "-m", "bench.survey.measure", name]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the cases that match")
    parser.add_argument("--trial", action="store_true", help="use the compile cache; save nothing")
    options = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in [name for name in CASES if re.search(options.pattern, name)]:
        results[name] = run(name, cold=not options.trial)
        print(row_of(name, results[name]), flush=True)
        if not options.trial:
            RESULTS.parent.mkdir(exist_ok=True)
            RESULTS.write_text(json.dumps(results))
    if not options.trial and results.keys() >= CASES.keys():
        write_tables(results, ROOT / "docs" / "performance.md")
        draw_chart(results, ROOT / "docs" / "figures" / "speed.png")


if __name__ == "__main__":
    main()
