"""A value for Numba kernels that holds eight frames of eight channels, in eight AVX2 registers.

Cells add, subtract, multiply and divide with each other and with numbers. Indices count whole cells of a
contiguous array, or whole runs of eight, and none is checked. Numba's cache does not notice edits to this file:
touch x3d.py after making one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from swallow_kernels.vectors import Lowering, address, call, shuffle, splat

FRAMES = CHANNELS = 8
SIZE = FRAMES * CHANNELS

_FLOATS, _INTEGERS = (ir.VectorType(kind, SIZE) for kind in (ir.FloatType(), ir.IntType(32)))
_SUMS, _PAIRS = ir.VectorType(ir.IntType(32), CHANNELS), ir.VectorType(ir.IntType(16), 2 * CHANNELS)
_FUSED = ("contract",)

_CELL = type("Cell", (types.Type,), {})("Cell")
register_model(type(_CELL))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _at(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return address(builder, data, builder.mul(index, index.type(count)), count)


def _loader(picks: list[int]) -> Any:
    def typed(_: Any, array: Any, index: Any) -> Lowering:
        def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
            values = builder.load(_at(context, builder, array, args[0], args[1], max(picks) + 1), align=4)
            return shuffle(builder, values, values, picks)

        return _CELL(array, types.intp), lower

    return intrinsic(typed)


load = _loader(list(range(SIZE)))
by_channel = _loader([lane % CHANNELS for lane in range(SIZE)])
by_frame = _loader([lane // CHANNELS for lane in range(SIZE)])


def _store(_: Any, array: Any, index: Any, cell: Any) -> Lowering:
    """Into 16-bit integers, it rounds to the nearest."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        target, value = _at(context, builder, array, args[0], args[1], SIZE), args[2]
        if array.dtype == types.int16:
            value = builder.fptosi(call(builder, "rint", value), target.type.pointee)
        builder.store(value, target, align=2)

    return types.void(array, types.intp, _CELL), lower


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, left: Any, right: Any) -> Lowering:
        def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return emit(builder, *(value if value.type == _FLOATS else splat(builder, value, SIZE) for value in args))

        return _CELL(*(kind if kind == _CELL else types.float32 for kind in (left, right))), lower

    return intrinsic(typed)


def _overload(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _CELL in (a, b) else None)


_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
_overload(operator.truediv, "fdiv")


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


larger = _binary(_larger)
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
filled = _binary(lambda builder, a, b: a)


def _unary(emit: Callable[[Any, Any], Any]) -> Any:
    return intrinsic(lambda _, cell: (_CELL(_CELL), lambda context, builder, _, args: emit(builder, args[0])))


def _as_exponent(builder: Any, cell: Any) -> Any:
    """Moves each float's lowest bits into its exponent."""
    return builder.bitcast(builder.shl(builder.bitcast(cell, _INTEGERS), _INTEGERS(23)), _FLOATS)


as_exponent = _unary(_as_exponent)


def _bound(_: Any, cell: Any) -> Lowering:
    """The sum of each channel's largest value, which no frame's sum exceeds."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = args[0]
        while (count := values.type.count) > 1:
            low, high = (shuffle(builder, values, values, [*range(at, at + count // 2)]) for at in (0, count // 2))
            values = _larger(builder, low, high) if count > CHANNELS else builder.fadd(low, high)
        return builder.extract_element(values, ir.IntType(32)(0))

    return types.float32(_CELL), lower


def _add_shifted(_: Any, total: Any, cell: Any, weights: Any, frames: Any) -> Lowering | None:
    """To each frame of `total`, add `weights` times the frame of `cell` that is a constant number of `frames` later."""
    if not isinstance(frames, types.IntegerLiteral):
        return None
    later = [lane + frames.literal_value * CHANNELS for lane in range(SIZE)]

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        shifted = shuffle(builder, args[1], args[1], [lane % SIZE for lane in later])
        sums = builder.fadd(args[0], builder.fmul(shifted, args[2], flags=_FUSED), flags=_FUSED)
        return shuffle(builder, args[0], sums, [lane + SIZE * (0 <= later[lane] < SIZE) for lane in range(SIZE)])

    return _CELL(_CELL, _CELL, _CELL, frames), lower


def _dot(_: Any, inputs: Any, start: Any, weights: Any, first: Any, count: Any) -> Lowering:
    """A cell of outputs, from `count` cells of 16-bit inputs and as many of weights.

    A cell of weights is laid out as four pairs of input channels, by eight outputs, by the two of the pair.
    """

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        totals = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(FRAMES)]
        with cgutils.for_range(builder, args[4]) as loop:
            left = _at(context, builder, inputs, args[0], builder.add(args[1], loop.index), SIZE)
            right = _at(context, builder, weights, args[2], builder.add(args[3], loop.index), SIZE)
            left, right = builder.bitcast(left, _SUMS.element.as_pointer()), builder.bitcast(right, _SUMS.as_pointer())
            for pair in range(CHANNELS // 2):
                factors = builder.load(cgutils.gep(builder, right, pair), align=2)
                for frame, total in enumerate(totals):
                    place = frame * CHANNELS // 2 + pair
                    both = splat(builder, builder.load(cgutils.gep(builder, left, place), align=2), CHANNELS)
                    builder.store(_multiply_add(builder, both, factors, builder.load(total)), total)
        return builder.sitofp(_joined(builder, [builder.load(total) for total in totals]), _FLOATS)

    return _CELL(inputs, types.intp, weights, types.intp, types.intp), lower


def _multiply_add(builder: Any, pairs: Any, factors: Any, total: Any) -> Any:
    kind = ir.FunctionType(_SUMS, [_PAIRS, _PAIRS])
    multiply = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
    total = builder.add(total, builder.call(multiply, [builder.bitcast(value, _PAIRS) for value in (pairs, factors)]))
    # Empty assembly keeps LLVM from regrouping the sums until they no longer fit in the registers.
    return builder.asm(ir.FunctionType(_SUMS, [_SUMS]), "", "=x,0", [total], side_effect=True)


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        picks = list(range(2 * parts[0].type.count))
        parts = [shuffle(builder, a, b, picks) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


store, bound, dot = intrinsic(_store), intrinsic(_bound), intrinsic(_dot)
add_shifted = intrinsic(prefer_literal=True)(_add_shifted)
