"""Values that write LLVM instructions when Python's operators are applied to them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from rkhs_fast.engine.cpu.native import host

type Operand = Value | float

_INDEX = ir.IntType(32)


def llvm_type(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        return ir.DoubleType() if dtype.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * dtype.itemsize)


def _arithmetic(real: str, integer: str, *, reflected: bool = False) -> Callable[..., Value]:
    def method(self: Value, other: Operand) -> Value:
        # `contract` lets a product and a sum fuse. Nothing may be reordered.
        options = {"flags": ["contract"]} if self.is_real else {}
        emit = getattr(self.builder, real if self.is_real else integer)
        operands = (other, self) if reflected else (self, other)
        return apply(functools.partial(emit, **options), *operands)

    return method


def _comparison(symbol: str) -> Callable[..., Value]:
    def method(self: Value, other: Operand) -> Value:
        emit = self.builder.fcmp_ordered if self.is_real else self.builder.icmp_signed
        return apply(functools.partial(emit, symbol), self, other)

    return method


class Value:
    """A scalar, or a row of vector registers that every operation is applied to in turn.

    Working on several registers at once interleaves their chains of dependent instructions.
    """

    def __init__(self, builder: Any, parts: Sequence[Any]) -> None:
        self.builder = builder
        self.parts = list(parts)
        self.type = self.parts[0].type
        self.is_vector = isinstance(self.type, ir.VectorType)
        self.element = self.type.element if self.is_vector else self.type
        self.is_real = not isinstance(self.element, ir.IntType)

    __add__, __radd__ = _arithmetic("fadd", "add"), _arithmetic("fadd", "add", reflected=True)
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", reflected=True)
    __mul__, __rmul__ = _arithmetic("fmul", "mul"), _arithmetic("fmul", "mul", reflected=True)
    __truediv__ = _arithmetic("fdiv", "sdiv")
    __and__, __or__, __xor__ = (_arithmetic("", name) for name in ("and_", "or_", "xor"))
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __le__, __gt__, __ge__ = (_comparison(symbol) for symbol in ("<", "<=", ">", ">="))
    equals = _comparison("==")

    def __neg__(self) -> Value:
        return apply(self.builder.fneg if self.is_real else self.builder.neg, self)

    def __invert__(self) -> Value:
        return apply(self.builder.not_, self)

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.is_real:
            return np.dtype(np.float64 if self.element == ir.DoubleType() else np.float32)
        return np.dtype(f"i{self.element.width // 8}")

    @property
    def lanes(self) -> int:
        return int(self.type.count) if self.is_vector else 1

    def filled(self, value: Operand) -> Value:
        """A scalar or number, repeated to the shape of this value."""
        return apply(lambda _, part: part, self, value)

    def intrinsic(self, name: str, *fixed: Any) -> Value:
        """Apply one of LLVM's `llvm.*` functions whose result has its argument's type."""
        suffix = f"v{self.lanes}" * self.is_vector + self.element.intrinsic_name
        kind = ir.FunctionType(self.type, [self.type, *(operand.type for operand in fixed)])
        callee = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.{suffix}")
        return apply(lambda part: self.builder.call(callee, [part, *fixed]), self)

    def astype(self, dtype: Any) -> Value:
        """Convert between real types, between integer types, or from integer to real."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        narrows = dtype.itemsize < self.dtype.itemsize
        if self.is_real:
            return self._cast("fptrunc" if narrows else "fpext", dtype)
        return self._cast("sitofp" if dtype.kind == "f" else "trunc" if narrows else "sext", dtype)

    def reinterpreted(self) -> Value:
        """The same bits as integers if they are real numbers, and the other way round."""
        kind = "i" if self.is_real else "f"
        return self._cast("bitcast", np.dtype(f"{kind}{self.dtype.itemsize}"))

    def in_step(self) -> Value:
        """The same value, with all registers computed before any is used.

        Left alone, LLVM finishes one register's chain of instructions before it starts the next,
        and the processor then waits on their latencies. An empty assembly block prevents that.
        """
        fills_registers = len(self.parts) > 1 and self.lanes == host.lanes(self.dtype)
        if not (fills_registers and (host.IS_X86 or host.IS_ARM)):
            return self
        count, kinds = len(self.parts), [self.type] * len(self.parts)
        register = "=w" if host.IS_ARM else "=v" if host.VECTOR_BYTES == 64 else "=x"
        constraints = ",".join([register] * count + [str(index) for index in range(count)])
        signature = ir.FunctionType(ir.LiteralStructType(kinds), kinds)
        same = self.builder.asm(signature, "", constraints, self.parts, side_effect=False)
        return Value(self.builder, [self.builder.extract_value(same, i) for i in range(count)])

    def sum(self) -> Value:
        return self.reduce(operator.add)

    def reduce(self, combine: Callable[[Value, Value], Value]) -> Value:
        """Combine all lanes into a scalar, in a fixed order."""
        total = _tree(combine, [Value(self.builder, [part]) for part in self.parts])
        while total.lanes > 1:
            half = total.lanes // 2
            total = combine(total._lanes(range(half)), total._lanes(range(half, 2 * half)))
        return apply(lambda part: self.builder.extract_element(part, _INDEX(0)), total)

    def hadamard(self) -> Value:
        """The Walsh-Hadamard transform across the lanes of one register."""
        result, lanes = self, range(self.lanes)
        for bit in (1 << power for power in range(self.lanes.bit_length() - 1)):
            signs = Value(self.builder, [self.type([-1.0 if i & bit else 1.0 for i in lanes])])
            result = result * signs + result._lanes([i ^ bit for i in lanes])
        return result

    def any(self) -> Value:
        """Whether a comparison holds in any lane."""
        merged = _tree(operator.or_, [Value(self.builder, [part]) for part in self.parts])
        return merged.to_bits() > 0

    def to_bits(self) -> Value:
        """A comparison's lanes as the low bits of one integer."""
        words = (
            self.builder.zext(self.builder.bitcast(part, ir.IntType(self.lanes)), ir.IntType(64))
            for part in self.parts
        )
        shifted = (Value(self.builder, [word]) << i * self.lanes for i, word in enumerate(words))
        return functools.reduce(operator.or_, shifted)

    def lowest_bit(self) -> Value:
        """The position of the lowest set bit of a non-zero integer."""
        return self.intrinsic("cttz", ir.IntType(1)(1))

    def _lanes(self, chosen: Sequence[int]) -> Value:
        picks = ir.VectorType(_INDEX, len(chosen))(list(chosen))
        return apply(lambda part: self.builder.shuffle_vector(part, part, picks), self)

    def _cast(self, instruction: str, dtype: np.dtype[Any]) -> Value:
        target = llvm_type(dtype)
        target = ir.VectorType(target, self.lanes) if self.is_vector else target
        return apply(lambda part: getattr(self.builder, instruction)(part, target), self)


def apply(emit: Callable[..., Any], *operands: Operand) -> Value:
    """Emit an instruction for each register, spreading scalars and numbers across the lanes."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    widest = max(values, key=lambda value: (value.is_vector, len(value.parts)))
    element = values[-1].element  # a `where` has its condition first

    def spread(operand: Operand) -> list[Any]:
        if not isinstance(operand, Value):
            kind = ir.VectorType(element, widest.lanes) if widest.is_vector else element
            parts = [kind([operand] * widest.lanes if widest.is_vector else operand)]
        elif widest.is_vector and not operand.is_vector:
            parts = [_splat(widest.builder, operand.parts[0], widest.lanes)]
        else:
            parts = operand.parts
        return parts * (len(widest.parts) // len(parts))

    groups = zip(*map(spread, operands), strict=True)
    return Value(widest.builder, [emit(*parts) for parts in groups])


def where(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    return apply(condition.builder.select, condition, if_true, if_false)


def minimum(value: Value, bound: Operand) -> Value:
    """A NaN in `value` stays one."""
    return where(value > bound, bound, value)


def maximum(value: Value, bound: Operand) -> Value:
    """A NaN in `value` stays one."""
    return where(value < bound, bound, value)


def _splat(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, lanes)(None))


def _tree(combine: Callable[[Value, Value], Value], values: list[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return combine(_tree(combine, values[:half]), _tree(combine, values[half:]))
