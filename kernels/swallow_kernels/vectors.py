"""Building blocks for code that is written in LLVM's vectors."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

Lowering = tuple[Any, Callable[..., Any]]
"""What an intrinsic returns: its signature, and the function that writes its code."""


def address(builder: Any, data: Any, offset: Any, count: int) -> Any:
    """Of a vector of `count` elements, `offset` elements into `data`."""
    return builder.bitcast(builder.gep(data, [offset]), ir.VectorType(data.type.pointee, count).as_pointer())


def call(builder: Any, name: str, floats: Any) -> Any:
    """One of LLVM's functions from floats to floats, such as `fabs`."""
    kind, name = ir.FunctionType(floats.type, [floats.type]), f"llvm.{name}.v{floats.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [floats])


def shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks))


def splat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), ir.Undefined), value, ir.IntType(32)(0))
    return shuffle(builder, one, one, [0] * count)
