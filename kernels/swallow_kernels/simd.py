"""The steps of the filters that LLVM does not vectorise well from plain loops.

They are written in LLVM's generic vectors, which it lowers to AVX-512, AVX2, SSE or NEON. None checks
bounds. Numba's cache does not notice edits to this file: touch depth_filter.py after making one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from swallow_kernels.vectors import Lowering, address, call, shuffle, splat

LANES = 32
"""Lines swept at once. A step waits for the one before it, so it takes several registers to fill a core."""

BLOCK = 8
"""Side of the square that is transposed in registers."""


def _floats(count: int) -> Any:
    return ir.VectorType(ir.FloatType(), count)


def _sweep(_: Any, array: Any, start: Any, step: Any, count: Any, alpha: Any, delta: Any) -> Lowering:
    """Run the edge-preserving average in place over `count` runs of LANES floats, `step` floats apart.

    A hole is NaN, so the one comparison with `delta` also fails where either value is a hole.
    """

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        start, step, count, alpha, delta = args[1:]
        vector = _floats(LANES)
        keep = splat(builder, builder.fsub(ir.FloatType()(1), alpha), LANES)
        alpha, delta = splat(builder, alpha, LANES), splat(builder, delta, LANES)
        first = builder.load(address(builder, data, start, LANES), align=4)
        last_input = cgutils.alloca_once_value(builder, first)
        last_result = cgutils.alloca_once_value(builder, first)

        def run(blend: Callable[[Any, Any, Any], Any]) -> None:
            with cgutils.for_range(builder, count, start=count.type(1)) as loop:
                at = address(builder, data, builder.add(start, builder.mul(loop.index, step)), LANES)
                value = builder.load(at, align=4)
                distance = call(builder, "fabs", builder.fsub(value, builder.load(last_input)))
                result = blend(builder.fcmp_ordered("<", distance, delta), value, builder.load(last_result))
                builder.store(result, at, align=4)
                builder.store(value, last_input)
                builder.store(result, last_result)

        # Both select terms and not the result, which keeps LLVM from a masked store, five times slower on AMD.
        def weighted(close: Any, value: Any, last: Any) -> Any:
            own = builder.select(close, builder.fmul(value, alpha), value)
            return builder.fadd(own, builder.select(close, builder.fmul(last, keep), vector(None)))

        def halved(close: Any, value: Any, last: Any) -> Any:
            """Halving is exact, so at the default weight this rounds as the SDK does, in fewer steps."""
            return builder.fmul(builder.fadd(value, builder.select(close, last, value)), alpha)

        with builder.if_else(builder.fcmp_ordered("==", args[4], ir.FloatType()(0.5))) as (usual, other):
            with usual:
                run(halved)
            with other:
                run(weighted)

    return types.void(array, types.intp, types.intp, types.intp, types.float32, types.float32), lower


def _transpose(
    _: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any, target_stride: Any
) -> Lowering:
    """Copy a BLOCK by BLOCK square of floats, transposed. Starts and strides count floats."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        def place(which: int, array: Any, row: int, column: int, count: int) -> Any:
            data = context.make_array(array)(context, builder, args[which]).data
            start, stride = args[which + 1], args[which + 2]
            offset = builder.add(builder.mul(stride, stride.type(row)), stride.type(column))
            return address(builder, data, builder.add(start, offset), count)

        for column in (0, 4):
            # Pairing half-rows as they are loaded leaves only shuffles within 128 bits, the cheap kind.
            halves = [builder.load(place(0, source, row, column, 4), align=4) for row in range(BLOCK)]
            rows = [shuffle(builder, halves[i], halves[i + 4], list(range(8))) for i in range(4)]
            for pair, picks in enumerate(([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])):
                upper, lower = (shuffle(builder, rows[i], rows[i + 1], picks) for i in (0, 2))
                for side, halves_of in enumerate(([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])):
                    line = shuffle(builder, upper, lower, halves_of)
                    builder.store(line, place(3, target, column + 2 * pair + side, 0, BLOCK), align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), lower


def _blend_in_time(
    _: Any, disparity: Any, kept: Any, history: Any, depth: Any, measured: Any, starts: Any, settings: Any
) -> Lowering:
    """The temporal filter and the way back to depth, for LANES pixels. `history` has a bit for each of four frames.

    `starts` are in `disparity`, in `kept` and `history`, and in the outputs. `settings` are scale, alpha and delta.
    """
    arrays = disparity, kept, history, depth, measured

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        offsets = cgutils.unpack_tuple(builder, args[5])
        new_at, kept_at, history_at, depth_at, measured_at = (
            address(builder, context.make_array(kind)(context, builder, args[i]).data, offsets[(i + 1) // 2], LANES)
            for i, kind in enumerate(arrays)
        )
        scale, alpha, delta = (splat(builder, value, LANES) for value in cgutils.unpack_tuple(builder, args[6]))
        floats, (octets, shorts, integers) = _floats(LANES), (ir.VectorType(ir.IntType(n), LANES) for n in (8, 16, 32))
        value, last, bits = (builder.load(at, align=1) for at in (new_at, kept_at, history_at))

        valid = builder.fcmp_ordered("==", value, value)
        agrees = builder.fcmp_ordered("<", call(builder, "fabs", builder.fsub(value, last)), delta)
        blended = builder.fadd(builder.fmul(alpha, value), builder.fmul(builder.fsub(floats(1.0), alpha), last))
        # The absolute value changes nothing, but keeps LLVM from a slow masked store.
        result = call(builder, "fabs", builder.select(valid, builder.select(agrees, blended, value), last))
        builder.store(result, kept_at, align=1)

        # Only a reading that disagrees clears the history.
        carried = builder.select(
            builder.xor(valid, agrees), octets(0), builder.and_(builder.add(bits, bits), octets(15))
        )
        builder.store(builder.or_(carried, builder.zext(valid, octets)), history_at, align=1)
        # A hole shows the kept value if at least two bits are set.
        shown = builder.or_(
            valid, builder.icmp_unsigned("!=", builder.and_(bits, builder.sub(bits, octets(1))), octets(0))
        )
        builder.store(builder.zext(shown, octets), measured_at, align=1)
        rounded = builder.fptosi(builder.fadd(builder.fdiv(scale, result), floats(0.5)), integers)
        builder.store(builder.select(shown, builder.trunc(rounded, shorts), shorts(0)), depth_at, align=1)

    return types.void(*arrays, starts, settings), lower


blend_in_time = intrinsic(_blend_in_time)
sweep = intrinsic(_sweep)
transpose = intrinsic(_transpose)
