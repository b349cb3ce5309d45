import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import rkhs_fast as rk
import tests.devices  # noqa: F401  (chooses the simulator before numba-cuda is imported)
from rkhs_fast.cli import main
from rkhs_fast.tables.reading import read_tables
from rkhs_fast.tables.samples import Selection, prepare_samples
from rkhs_fast.tables.table import ReadOptions

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

_ALSO_SLOW = {
    "test_after_warmup_the_usual_jobs_compile_nothing",
    "test_other_vector_widths_give_the_same_values",
}


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if _is_about_cuda(item):
            item.add_marker("cuda")
        if getattr(item, "originalname", None) in _ALSO_SLOW:
            item.add_marker("slow")


def _is_about_cuda(item):
    """A test's `device` parameter decides. Without one, its file does, by its name or imports."""
    if hasattr(item, "callspec") and "device" in item.callspec.params:
        return item.callspec.params["device"] == "cuda"
    imported = dir(getattr(item, "module", None))
    return "cuda" in item.path.name or "on_cuda" in imported or "require_the_extra" in imported


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture(params=["double", "single"])
def precision(request):
    with rk.config_context(precision=request.param):
        yield request.param


@pytest.fixture
def start_python():
    """Start a script in a new interpreter, with extra environment variables."""
    started = []

    def start(script, **environment):
        process = subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={**os.environ, **{name: str(value) for name, value in environment.items()}},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def run_python(start_python):
    """Run a script that must succeed, and return what it printed."""

    def run(script, **environment):
        process = start_python(script, **environment)
        output, errors = process.communicate(timeout=240)
        assert process.returncode == 0, errors
        return output.strip()

    return run


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write text or bytes to a file in the working folder, and return its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="a.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def prepare(save):
    """Turn the contents of a.csv, and perhaps b.csv, into samples."""

    def run(*contents, **chosen):
        paths, selection = list(map(save, contents, ["a.csv", "b.csv"])), Selection(**chosen)
        tables = read_tables(paths, [ReadOptions(verbatim=selection.verbatim)] * len(paths))
        samples = prepare_samples(tables, selection)
        return samples.complete() if selection.drop_missing else samples

    return run


class Command:
    """Runs the command in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def text(self, *arguments):
        code = main(arguments)
        output, errors = self._capsys.readouterr()
        assert (code, errors) == (0, "")
        return output

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"), parse_constant=pytest.fail)

    def error(self, *arguments, code=1):
        assert main(arguments) == code
        output, errors = self._capsys.readouterr()
        assert output == ""
        return errors


@pytest.fixture
def command(capsys):
    return Command(capsys)
