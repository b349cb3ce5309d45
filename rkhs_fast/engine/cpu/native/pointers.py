"""Addresses, by which compiled functions reach data and call one another.

Passing integers and not arrays keeps every function to one signature, whatever the caller's
arrays look like, and lets one compiled loop call any kernel's code.
"""

from __future__ import annotations

import ctypes
import math
from array import array
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.internals import unsupported

WORD = 8
CACHE_LINE = 64
_word_at = ctypes.c_int64.from_address


class Record:
    """Named tuples of integers, laid out for `read`. An array or record stands for its address.

    The record keeps alive whatever it points to.
    """

    def __init__(self, *tuples: tuple[Any, ...]) -> None:
        self._tuples = tuples
        words = [
            field if isinstance(field, int) else address_of(field)
            for fields in tuples
            for field in fields
        ]
        self.words = array("q", words)
        self.address = self.words.buffer_info()[0]


def address_of(field: Any) -> Any:
    # This reads the array's own data pointer. `ctypes.data` is several times slower.
    is_array = isinstance(field, np.ndarray)
    return _word_at(id(field) + object.__basicsize__).value if is_array else field.address


def _require_known_array_layout() -> None:
    view = np.empty(2)[1:]
    if address_of(view) != view.ctypes.data:
        raise unsupported(np, "an array's data pointer follows its object header")


_require_known_array_layout()


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Like `np.empty`, starting on a cache line so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % CACHE_LINE)


def record_type(fields: Any) -> Any:
    """Numba's type for a named tuple class whose fields are all integers."""
    return types.NamedUniTuple(types.int64, len(fields._fields), fields)


@intrinsic
def read(typing: Any, fields: Any, address: Any) -> Any:
    """Load a `Record` as the named tuple class `fields`."""
    result = record_type(fields.instance_class)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.ArrayType(ir.IntType(64), len(result))
        if context.get_value_type(result) != words:
            raise unsupported(numba, "a named tuple of integers is laid out as an array")
        return builder.load(builder.inttoptr(args[1], words.as_pointer()))

    return result(fields, types.int64), codegen


@intrinsic
def pointer(typing: Any, address: Any, scalar_type: Any) -> Any:
    """An address as something to index, with no bounds."""
    result = types.CPointer(scalar_type.instance_type)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(result))

    return result(types.int64, scalar_type), codegen


@intrinsic
def call(typing: Any, function: Any, argument: Any) -> Any:
    """Call the code at an address from `compile_native`, with an integer or a tuple of them."""
    is_tuple = isinstance(argument, types.BaseTuple)
    passed = types.UniTuple(types.int64, len(argument)) if is_tuple else types.int64

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        callee = ir.FunctionType(ir.VoidType(), [context.get_value_type(passed)])
        value = context.cast(builder, args[1], argument, passed)
        builder.call(builder.inttoptr(args[0], callee.as_pointer()), [value])
        return context.get_dummy_value()

    return types.void(types.int64, argument), codegen


@intrinsic
def take_next(typing: Any, counter: Any) -> Any:
    """Atomically add 1 to the integer at an address, and return what it was."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        address = builder.inttoptr(args[0], word.as_pointer())
        return builder.atomic_rmw("add", address, word(1), "monotonic")

    return types.int64(types.int64), codegen


@intrinsic
def call_without_subnormals(typing: Any, function: Any, argument: Any) -> Any:
    """Like `call`, while this thread flushes subnormal results to zero.

    A narrow kernel produces many, and each can cost a hundred cycles.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def instruction(name: str, result: Any, *operands: Any) -> Any:
            kind = ir.FunctionType(result, [operand.type for operand in operands])
            declared = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(declared, operands)

        def write_mode(mode: Any) -> None:
            if host.IS_X86:
                builder.store(mode, slot)
                instruction("llvm.x86.sse.ldmxcsr", ir.VoidType(), slot_bytes)
            else:
                instruction("llvm.aarch64.set.fpcr", ir.VoidType(), mode)

        usual = None
        if host.IS_X86:
            slot = cgutils.alloca_once(builder, ir.IntType(32))
            slot_bytes = builder.bitcast(slot, cgutils.voidptr_t)
            instruction("llvm.x86.sse.stmxcsr", ir.VoidType(), slot_bytes)
            usual, flush_bit = builder.load(slot), 1 << 15
        elif host.IS_ARM:
            usual, flush_bit = instruction("llvm.aarch64.get.fpcr", ir.IntType(64)), 1 << 24
        if usual is not None:
            write_mode(builder.or_(usual, usual.type(flush_bit)))
        callee = ir.FunctionType(ir.VoidType(), [args[1].type])
        builder.call(builder.inttoptr(args[0], callee.as_pointer()), [args[1]])
        if usual is not None:
            write_mode(usual)
        return context.get_dummy_value()

    return types.void(types.int64, argument), codegen
