"""Drawing triangles into a picture of 1 / depth, eight pixels at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from swallow_kernels.jit import F32, I32, kernel
from swallow_kernels.vectors import Lowering, address, splat

_LANES = 8
_SLACK = -1e-4  # It closes the cracks that rounding would leave along shared edges.


def canvas(height: int, width: int) -> F32:
    """With room after its last row, since `rasterise` reads and writes whole runs of pixels."""
    return np.zeros(height * width + _LANES, np.float32)[:-_LANES].reshape(height, width)


@kernel
def rasterise(points: F32, faces: I32, two_sided: bool, inverse: F32) -> None:
    """Each point is a column, a row and 1 / depth. `inverse` must come from `canvas`."""
    height, width = inverse.shape
    for face in range(faces.shape[0]):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ax, ay, aw = points[a, 0], points[a, 1], points[a, 2]
        bx, by, bw = points[b, 0] - ax, points[b, 1] - ay, points[b, 2]
        cx, cy, cw = points[c, 0] - ax, points[c, 1] - ay, points[c, 2]
        area = bx * cy - by * cx
        if area == 0 or (area > 0 and not two_sided) or aw * bw * cw == 0:
            continue
        zero, scale = np.float32(0), np.float32(1) / area
        left, right = (max(int(np.ceil(ax + min(zero, bx, cx))), 0), min(int(ax + max(zero, bx, cx)), width - 1))
        top, low = max(int(np.ceil(ay + min(zero, by, cy))), 0), min(int(ay + max(zero, by, cy)), height - 1)
        for x in range(left, right + 1, _LANES):
            for y in range(top, low + 1):
                place = np.float32(x), np.float32(right), np.float32(y) - ay
                _draw_run(inverse, y * width + x, (*place, ax, bx, by, cx, cy, scale, aw, bw - aw, cw - aw))


def _run_of_pixels(_: Any, inverse: Any, offset: Any, numbers: Any) -> Lowering:
    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), _LANES)
        add, subtract, times, compare = builder.fadd, builder.fsub, builder.fmul, builder.fcmp_ordered
        first, right, dy, ax, bx, by, cx, cy, scale, aw, to_b, to_c = (
            splat(builder, builder.extract_value(args[2], index), _LANES) for index in range(len(numbers))
        )
        x = add(first, vector([float(lane) for lane in range(_LANES)]))
        dx = subtract(x, ax)
        u = times(subtract(times(dx, cy), times(dy, cx)), scale)
        v = times(subtract(times(bx, dy), times(by, dx)), scale)
        value = add(add(aw, times(u, to_b)), times(v, to_c))
        inside = compare("<=", x, right)
        for weight in (u, v, subtract(subtract(vector(1.0), u), v)):
            inside = builder.and_(inside, compare(">=", weight, vector(_SLACK)))
        at = address(builder, context.make_array(inverse)(context, builder, args[0]).data, args[1], _LANES)
        before, value = builder.load(at, align=4), builder.select(inside, value, vector(0.0))
        builder.store(builder.select(compare(">", before, value), before, value), at, align=4)

    return types.void(inverse, types.intp, numbers), lower


_draw_run = intrinsic(_run_of_pixels)
