import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import settings

import rkhs_fast as rk
import tests.devices  # noqa: F401  (chooses the simulator before numba-cuda is imported)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
