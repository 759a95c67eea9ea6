"""What the commands share. It imports little, so that `--help` answers at once."""

import atexit
import gc
import logging
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from swallow_core.errors import UserError

_Command = TypeVar("_Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)

model_option = click.option("--model", type=PATH, metavar="DIR", help="A model folder.  [default: the bundled one]")
runtime_option = click.option(
    "--runtime",
    type=click.Choice(["auto", "cpu", "tensorrt", "onnxruntime-gpu", "numba", "openvino"]),
    help="What runs the network.  [default: auto]",
)


def lens_options(command: _Command) -> _Command:
    for name, text in (
        ("--depth-unit-m", "metres in one step of depth.  [default: 0.001]"),
        ("--baseline-mm", "stereo baseline.  [default: 50]"),
        ("--focal-px", "focal length.  [default: a D435's at that size]"),
        ("--fps", "frames a second.  [default: 30]"),
    ):
        command = click.option(name, type=float, help=f"PNG folders: {text}")(command)
    return command


def split_lens(options: dict[str, Any]) -> dict[str, float | None]:
    """The values of `lens_options` among others."""
    return {name: options[name] for name in ("fps", "focal_px", "baseline_mm", "depth_unit_m")}


def exit_quickly() -> None:
    """Python's last search for garbage takes 0.3 s once Numba is loaded. For commands that leave nothing open."""
    atexit.register(gc.freeze)


def _forbid_core_dumps() -> None:
    """One would hold depth frames. A crash handler may ignore the limit, so memory is left out as well."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        Path("/proc/self/coredump_filter").write_text("0")


class Commands(click.Group):
    """Ends a mistake of the user's with a line that names it, and no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        # NumPy's BLAS threads spin while they wait, and no matrix here is large enough to gain from them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        _forbid_core_dumps()
        logging.basicConfig(format="%(message)s", stream=sys.stderr)
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except ModuleNotFoundError as error:
            if not error.name or error.name.startswith("swallow_"):
                raise
            extra = "vfss" if error.name in ("cv2", "pydicom") else "train"
            cure = f'In the swallowd folder, run `pip install ".[{extra}]"`.'
            raise click.ClickException(f"This needs {error.name}, which is not installed. {cure}") from None
        except BrokenPipeError:
            raise  # Click ends quietly when whoever was reading has gone.
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from None
