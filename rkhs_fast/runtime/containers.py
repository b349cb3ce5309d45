"""Other libraries' arrays and tables, recognised without importing those libraries."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any

from rkhs_fast.aliases import Data


def on_host(data: Data, argument: str = "the input") -> Data:
    """Return something that NumPy can read. Anything but a tensor or a CuPy array already is."""
    if hasattr(type(data), "detach") and hasattr(type(data), "cpu"):
        return _from_torch(data, argument)
    if hasattr(type(data), "__cuda_array_interface__") and hasattr(type(data), "get"):
        return data.get()
    return data  # Numba's and JAX's arrays copy themselves when NumPy asks


def _from_torch(tensor: Any, argument: str) -> Any:
    torch: Any = sys.modules.get("torch")
    if torch is None or not torch.is_tensor(tensor):
        return tensor.detach().cpu()
    is_tracked = tensor.requires_grad and torch.is_grad_enabled()
    if is_tracked or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(
            f"{argument} requires a gradient, which the result would not carry, so it cannot be "
            "part of a loss. For the value alone, pass tensor.detach() or use torch.no_grad()"
        )
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()  # NumPy lacks bfloat16 and the 8-bit types
    return tensor.to_dense().resolve_conj().resolve_neg()


def column_names(data: Data) -> tuple[Hashable, ...] | None:
    # An Arrow table's `columns` are its arrays, so its names are asked for first.
    for attribute in ("column_names", "columns"):
        if hasattr(type(data), attribute):
            return tuple(getattr(data, attribute))
    return None
