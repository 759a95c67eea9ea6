"""The one way in which kernels are compiled, and the array types that they take."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
I32 = NDArray[np.int32]
F32 = NDArray[np.float32]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk.

    No fast-math, because results must equal the SDK's and NaN marks holes. NumPy's error model drops
    the check for division by zero, which would keep loops from being vectorised.
    """
    return _compiled(function, fastmath=False)


def summing_kernel(function: _Function) -> _Function:
    """A kernel that may add up in any order, without which a sum of floats is not vectorised."""
    return _compiled(function, fastmath={"reassoc"})


def _compiled(function: _Function, **options: object) -> _Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # A user with nowhere to write gets a slow start, which is better than none.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(_Function, compiled)
