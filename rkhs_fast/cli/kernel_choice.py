"""`--kernel` and `--bandwidth`, as a kernel."""

from __future__ import annotations

import re
from dataclasses import fields
from typing import Any

from rkhs_fast import kernels
from rkhs_fast.kernels import Kernel, Stationary
from rkhs_fast.tables.messages import InputError, listing

_KERNELS: dict[str, Any] = {
    "gaussian": kernels.Gaussian,
    "laplacian": kernels.Laplacian,
    "matern": kernels.Matern,
    "inverse-multiquadric": kernels.InverseMultiquadric,
    "bspline": kernels.BSpline,
    "sinc": kernels.Sinc,
    "linear": kernels.Linear,
    "polynomial": kernels.Polynomial,
    "energy": kernels.Energy,
    "constant": kernels.Constant,
}
_ALIASES = {"rbf": "gaussian", "imq": "inverse-multiquadric"} | {
    name.replace("-", ""): name for name in _KERNELS
}


def parse_kernel(text: str | None, bandwidth: str | None) -> Kernel | None:
    """Build the kernel in text such as "matern:nu=2.5". None stands for the library's default."""
    if text is None and bandwidth is None:
        return None
    given, _, settings = (text or "gaussian").partition(":")
    name = _ALIASES.get(re.sub("[-_ ]", "", given.lower()).replace("é", "e"))
    if name is None:
        raise InputError(f"there is no kernel {given!r}; the kernels are {', '.join(_KERNELS)}")
    known = [field.name for field in fields(_KERNELS[name]) if field.name != "bandwidth"]
    parameters: dict[str, Any] = {}
    for setting in filter(None, settings.lower().replace(" ", "").split(",")):
        key, _, value = setting.partition("=")
        if key not in known:
            raise InputError(
                f"the {name} kernel has no parameter {key!r}; it takes {listing(known) or 'none'}"
            )
        parameters[key] = _number(value, key)
    if bandwidth is not None:
        if not issubclass(_KERNELS[name], Stationary):
            raise InputError(f"the {name} kernel has no bandwidth")
        if bandwidth.lower() != "median":
            values = [_number(value, "--bandwidth") for value in bandwidth.split(",")]
            parameters["bandwidth"] = values if len(values) > 1 else values[0]
    try:
        kernel: Kernel = _KERNELS[name](**parameters)
    except ValueError as error:
        raise InputError(f"the {name} kernel's {error}") from None
    return kernel


def _number(text: str, name: str) -> float:
    try:
        number = float(text)  # infinite if too large, which the kernels refuse
        return int(number) if text.isdecimal() and number.is_integer() else number
    except ValueError:
        raise InputError(f"{name} must be a number, not {text!r}") from None
