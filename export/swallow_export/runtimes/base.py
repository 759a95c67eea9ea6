"""What a runtime is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from swallow_core.errors import UserError
from swallow_export.model.card import Precision
from swallow_kernels.jit import F32

RuntimeName = Literal["auto", "cpu", "tensorrt", "onnxruntime-gpu", "numba", "openvino"]


class UnavailableError(UserError):
    """It is not installed, or not made for this processor or network. Unlike a failure, that needs no warning."""


class InferenceError(UserError):
    """A runtime that was working has failed. CUDA does not recover from that, so the process must end."""


class Runtime(ABC):
    """Runs one network with one input and one output, from one thread."""

    name: ClassVar[RuntimeName]
    arithmetic: ClassVar[str]
    """What it multiplies in, as users are told."""
    precision: ClassVar[Precision]
    """Whose tolerance it is held to, and whose passes it has."""
    on_gpu: ClassVar[bool] = False
    better_ones_failed: Sequence[str] = ()
    """Why `auto` passed over each runtime that is installed and would have been preferred."""

    @abstractmethod
    def __init__(self, network: bytes) -> None: ...

    @abstractmethod
    def _run(self, inputs: F32) -> F32: ...

    def another(self, network: bytes) -> "Runtime":
        """The same kind, for a second network."""
        return type(self)(network)

    def __call__(self, inputs: F32) -> F32:
        outputs = self._run(inputs).ravel()
        if not np.isfinite(outputs).all():
            raise InferenceError(f"{self.name} returned scores that are not numbers.")
        return outputs


def import_failure(module: str, error: Exception, cure: str) -> UserError:
    """A module that is there but does not load is a failure, which the loader's own message explains."""
    absent = isinstance(error, ModuleNotFoundError) and error.name == module
    return (UnavailableError if absent else UserError)(f"{last_line(error).rstrip('.')}. {cure}")


def last_line(error: Exception) -> str:
    """Runtimes' messages run to many lines of source locations, with the cause at the end."""
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:300]
