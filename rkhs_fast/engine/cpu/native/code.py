"""Whole functions in explicit vector code, as Numba intrinsics: memory, loops and branches."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rkhs_fast.engine.cpu.native import host
from rkhs_fast.engine.cpu.native.cache import compile_native
from rkhs_fast.engine.cpu.native.simd import Operand, Value, apply, llvm_type

_WORD = ir.IntType(64)
_bodies: dict[str, Callable[..., None]] = {}


def vector_function(body: Callable[..., None]) -> Callable[..., Any]:
    """Make `body(code, *variant)` a factory of compiled functions, one for each variant.

    `body` returns nothing, and its keyword-only parameters are the compiled function's: 64-bit
    integers, which `pointers.call` passes as a tuple in the same order.
    """
    parameters = inspect.signature(body).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY]

    @functools.cache
    def compiled(*variant: Hashable) -> Any:
        # Numba's cache key pickles what a function closes over, so that is only this string.
        key = repr((body.__module__, body.__name__, variant))
        _bodies[key] = lambda code, *words: body(
            code, *variant, **dict(zip(names, words, strict=True))
        )

        def function(arguments: Any) -> None:
            _emit(key, arguments)

        function.__name__ = body.__name__
        return compile_native(function, types.UniTuple(types.int64, len(names)), key)

    return compiled


@intrinsic(prefer_literal=True)
def _emit(typing: Any, key: Any, arguments: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = (Value(builder, [word]) for word in cgutils.unpack_tuple(builder, args[1]))
        _bodies[key.literal_value](Code(builder), *words)
        return context.get_dummy_value()

    return types.void(key, arguments), codegen


class Pointer:
    """Values of one type in memory. `pointer + n` moves on by n values."""

    def __init__(self, code: Code, raw: Any, dtype: np.dtype[Any]) -> None:
        self._code, self._builder, self._raw, self.dtype = code, code.builder, raw, dtype

    def __add__(self, offset: Operand) -> Pointer:
        moved = self._builder.gep(self._raw, self._code.integer(offset).parts)
        return Pointer(self._code, moved, self.dtype)

    def __getitem__(self, offset: Operand) -> Value:
        return Value(self._builder, [self._builder.load((self + offset)._raw)])

    def __setitem__(self, offset: Operand, value: Value) -> None:
        (self + offset).store(value)

    @property
    def address(self) -> Value:
        return Value(self._builder, [self._builder.ptrtoint(self._raw, _WORD)])

    def load(self, count: int, lanes: int | None = None) -> Value:
        """Load `count` consecutive values, into whole registers unless `lanes` is given."""
        kind = ir.VectorType(llvm_type(self.dtype), lanes or host.lanes(self.dtype))
        addresses = (self._as(kind, offset) for offset in range(0, count, kind.count))
        align = self.dtype.itemsize
        return Value(self._builder, [self._builder.load(at, align=align) for at in addresses])

    def store(self, value: Value) -> None:
        for index, part in enumerate(value.astype(self.dtype).parts):
            address = self._as(part.type, index * value.lanes)
            self._builder.store(part, address, align=self.dtype.itemsize)

    def accumulate(self, value: Value) -> None:
        """Add `value` to what is stored here, in this pointer's precision."""
        count = value.lanes * len(value.parts)
        stored = self.load(count, value.lanes) if value.is_vector else self[0]
        self.store(stored + value.astype(self.dtype))

    def prefetch(self) -> None:
        """Start bringing this cache line into the L2 cache. The address need not be valid."""
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        callee = self._builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        self._builder.call(callee, [self._as(ir.IntType(8), 0), flag(0), flag(2), flag(1)])

    def _as(self, kind: Any, offset: int) -> Any:
        return self._builder.bitcast((self + offset)._raw, kind.as_pointer())


class Variable:
    """A value that changes from one turn of a loop to the next. It ends up in registers."""

    def __init__(self, initial: Value) -> None:
        self._builder = initial.builder
        self._slots = [cgutils.alloca_once(self._builder, part.type) for part in initial.parts]
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._builder, [self._builder.load(slot) for slot in self._slots])

    @value.setter
    def value(self, value: Value) -> None:
        for slot, part in zip(self._slots, value.parts, strict=True):
            self._builder.store(part, slot)


class Code:
    """The function being written."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def integer(self, value: Operand) -> Value:
        return value if isinstance(value, Value) else Value(self.builder, [_WORD(value)])

    def constant(self, value: float, dtype: np.dtype[Any], count: int) -> Value:
        """`count` copies of a number, in whole registers."""
        kind = ir.VectorType(llvm_type(dtype), host.lanes(dtype))
        return Value(self.builder, [kind([value] * kind.count)] * (count // kind.count))

    def lanes_of(self, bits: Value, like: Value) -> Value:
        """The low bits of an integer as a condition on the lanes of `like`."""
        kind = ir.VectorType(ir.IntType(1), like.lanes)
        pieces = [bits >> index * like.lanes for index in range(len(like.parts))]
        narrow = Value(self.builder, [piece.parts[0] for piece in pieces])
        narrow = apply(lambda part: self.builder.trunc(part, ir.IntType(like.lanes)), narrow)
        return apply(lambda part: self.builder.bitcast(part, kind), narrow)

    def pointer(self, address: Value, dtype: Any) -> Pointer:
        dtype = np.dtype(dtype)
        raw = self.builder.inttoptr(address.parts[0], llvm_type(dtype).as_pointer())
        return Pointer(self, raw, dtype)

    def local(self, dtype: np.dtype[Any], count: int) -> Pointer:
        """Memory on the stack."""
        raw = cgutils.alloca_once(self.builder, llvm_type(dtype), size=count)
        raw.align = host.VECTOR_BYTES
        return Pointer(self, raw, dtype)

    def read(self, fields: Any, address: Value) -> Any:
        """Load a `Record` as the named tuple class `fields`."""
        words = self.pointer(address, np.int64)
        return fields(*(words[index] for index in range(len(fields._fields))))

    def when(self, condition: Value, *, likely: bool | None = None) -> Any:
        """`with code.when(condition):` is an `if`."""
        return self.builder.if_then(condition.parts[0], likely)

    def either(self, condition: Value) -> Any:
        """`with code.either(condition) as (then, otherwise):` gives both branches of an `if`."""
        return self.builder.if_else(condition.parts[0])

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """A `while` loop. LLVM leaves it rolled: the bodies here are unrolled by hand."""
        test, body, end = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().parts[0], body, end)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test).set_metadata("llvm.loop", self._never_unroll())
        self.builder.position_at_end(end)

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: int = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`."""
        counter = Variable(self.integer(start))
        with self.repeat(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.value = index + step

    @contextmanager
    def each_bit(self, bits: Value) -> Iterator[Value]:
        """Loop over the positions of the set bits of a non-negative integer."""
        left = Variable(bits)
        with self.repeat(lambda: ~left.value.equals(0)):
            yield left.value.lowest_bit()
            left.value &= left.value - 1

    def _never_unroll(self) -> Any:
        module = self.builder.module
        option = module.add_metadata(["llvm.loop.unroll.disable"])
        node = ir.MDValue(module, [], str(len(module.metadata)))
        node.operands = (node, option)  # LLVM wants a loop's metadata to start with itself
        return node
