"""The one way in which kernels are compiled, and the array types that they take."""

from collections.abc import Callable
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
    return cast(_Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
