"""The modules that pickles from the first release name, and that have since moved."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "config": ("runtime.config", ("Config", "config_context", "get_config", "set_config")),
    "rows": ("data.rows", ("Rows",)),
    "samples": ("data.samples", ("Columns",)),
}


def register() -> None:
    """Give each old name a module that imports the new one when pickle looks inside it."""
    for old, (home, names) in _MOVED.items():
        module = ModuleType(f"rkhs_fast.{old}")
        vars(module)["__getattr__"] = partial(_look_up, home, names)
        sys.modules[module.__name__] = module


def _look_up(home: str, names: tuple[str, ...], name: str) -> Any:
    if name not in names:  # code that searches every loaded module must not set off imports
        raise AttributeError(f"this module is now rkhs_fast.{home}: look there for {name!r}")
    return getattr(import_module(f"rkhs_fast.{home}"), name)
