"""The kernel command: what a kernel can see."""

from __future__ import annotations

from typing import Literal

from rkhs_fast import __version__
from rkhs_fast.cli.kernel_choice import parse_kernel
from rkhs_fast.cli.printing import print_blocks, print_json
from rkhs_fast.kernels.diagnosis import diagnose

_FIELDS = ("universal", "characteristic", "strictly_positive_definite", "blind_spot", "reason")


def print_diagnosis(
    name: str, bandwidth: str | None, domain: Literal["all", "compact"], as_json: bool
) -> None:
    kernel = parse_kernel(name, bandwidth)
    assert kernel is not None
    found = diagnose(kernel, domain=domain)
    if as_json:
        fields = {field: getattr(found, field) for field in _FIELDS}
        print_json({"kernel": repr(kernel), "domain": domain, **fields, "version": __version__})
    else:
        print_blocks(repr(found).splitlines())
