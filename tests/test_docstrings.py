"""Every public name describes its parameters, and functions and estimators have an example."""

import inspect
import re

import pytest

import rkhs_fast as rk
from rkhs_fast.runtime.config import Settings


def public_names(module):
    for name in module.__all__:
        if inspect.ismodule(value := getattr(module, name)):
            yield from public_names(value)
        elif inspect.isfunction(value) or inspect.isclass(value):
            yield pytest.param(value, id=f"{module.__name__}.{name}")


def described(value):
    """The names before the colons under `Args:` and `Attributes:`, in the value's own docstring."""
    text = inspect.cleandoc(value.__doc__ or "") + "\n"
    sections = "".join(re.findall(r"^(?:Args|Attributes):\n((?: {4}.*\n)+)", text, re.MULTILINE))
    entries = re.findall(r"^ {4}([*\w][*\w, ]*): \S", sections, re.MULTILINE)
    return {name.lstrip("*") for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("value", list(public_names(rk)))
def test_a_docstring_describes_the_parameters_and_no_others(value):
    assert value.__doc__
    wanted = {name for name in inspect.signature(value).parameters if not name.startswith("_")}
    if value is rk.set_config:
        wanted |= set(Settings.__annotations__)
    if value is rk.kernels.Stationary:
        wanted = {"bandwidth"}  # the field that its subclasses share
    assert described(value) == wanted


@pytest.mark.parametrize("value", list(public_names(rk)))
def test_functions_and_estimators_have_an_example(value):
    assert ">>> " in value.__doc__ or not (inspect.isfunction(value) or hasattr(value, "fit"))
