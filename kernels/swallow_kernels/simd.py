"""The two steps of the spatial filter that LLVM does not vectorise from plain loops.

Both are written in LLVM's generic vectors, which it lowers to AVX-512, AVX2, SSE or NEON. Neither checks
bounds. Numba's cache does not notice edits to this file: touch depth_filter.py after making one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
"""Lines swept at once. A step waits for the one before it, so it takes several registers to fill a core."""

BLOCK = 8
"""Side of the square that is transposed in registers."""

_Lowering = tuple[Any, Callable[..., None]]


def _floats(count: int) -> Any:
    return ir.VectorType(ir.FloatType(), count)


def _address(builder: Any, data: Any, offset: Any, count: int) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _floats(count).as_pointer())


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks))


def _splat(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(_floats(1), ir.Undefined), value, ir.IntType(32)(0))
    return _shuffle(builder, one, one, [0] * LANES)


def _sweep(_: Any, array: Any, start: Any, step: Any, count: Any, alpha: Any, delta: Any) -> _Lowering:
    """Run the edge-preserving average in place over `count` runs of LANES floats, `step` floats apart.

    A hole is NaN, so the one comparison with `delta` also fails where either value is a hole.
    """

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        start, step, count, alpha, delta = args[1:]
        vector = _floats(LANES)
        fabs = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{LANES}f32"
        )
        keep = _splat(builder, builder.fsub(ir.FloatType()(1), alpha))
        alpha, delta = _splat(builder, alpha), _splat(builder, delta)
        first = builder.load(_address(builder, data, start, LANES), align=4)
        last_input = cgutils.alloca_once_value(builder, first)
        last_result = cgutils.alloca_once_value(builder, first)
        with cgutils.for_range(builder, count, start=count.type(1)) as loop:
            address = _address(builder, data, builder.add(start, builder.mul(loop.index, step)), LANES)
            value = builder.load(address, align=4)
            distance = builder.call(fabs, [builder.fsub(value, builder.load(last_input))])
            close = builder.fcmp_ordered("<", distance, delta)
            # Selecting the terms and not the sum keeps LLVM from a masked store, five times slower on AMD.
            own = builder.select(close, builder.fmul(value, alpha), value)
            carried = builder.select(close, builder.fmul(builder.load(last_result), keep), vector(None))
            result = builder.fadd(own, carried)
            builder.store(result, address, align=4)
            builder.store(value, last_input)
            builder.store(result, last_result)

    return types.void(array, types.intp, types.intp, types.intp, types.float32, types.float32), lower


def _transpose(
    _: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any, target_stride: Any
) -> _Lowering:
    """Copy a BLOCK by BLOCK square of floats, transposed. Starts and strides count floats."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        def address(which: int, array: Any, row: int, column: int, count: int) -> Any:
            data = context.make_array(array)(context, builder, args[which]).data
            start, stride = args[which + 1], args[which + 2]
            offset = builder.add(builder.mul(stride, stride.type(row)), stride.type(column))
            return _address(builder, data, builder.add(start, offset), count)

        for column in (0, 4):
            # Pairing half-rows as they are loaded leaves only shuffles within 128 bits, the cheap kind.
            halves = [builder.load(address(0, source, row, column, 4), align=4) for row in range(BLOCK)]
            rows = [_shuffle(builder, halves[i], halves[i + 4], list(range(8))) for i in range(4)]
            for pair, picks in enumerate(([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])):
                upper, lower = (_shuffle(builder, rows[i], rows[i + 1], picks) for i in (0, 2))
                for side, halves_of in enumerate(([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])):
                    line = _shuffle(builder, upper, lower, halves_of)
                    builder.store(line, address(3, target, column + 2 * pair + side, 0, BLOCK), align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), lower


sweep = intrinsic(_sweep)
transpose = intrinsic(_transpose)
