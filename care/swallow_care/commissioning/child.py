"""Running a command on time that nothing else wants. It ends with the home, and so do its own children."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from swallow_core.errors import UserError

_TURN_S = 0.25


class StoppedError(Exception):
    """The command was no longer wanted."""


def run(arguments: Sequence[object], folder: Path, wanted: Callable[[str], bool], good: Sequence[int] = (0,)) -> str:
    """Run Python with these arguments, and return what it printed. `wanted` is shown that as it comes."""
    command = [sys.executable, "-m", __name__, sys.executable, "-u", *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    with tempfile.TemporaryFile(dir=folder) as output, tempfile.TemporaryFile(dir=folder) as errors:
        # Leaving the block closes its stdin, which ends it.
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=errors, env=environment, cwd="/"
        ) as process:
            while process.poll() is None:
                if not wanted(_text(output.fileno())):
                    raise StoppedError
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TURN_S)
        if process.returncode in good:
            return _text(output.fileno())
        if process.returncode == 128 + signal.SIGKILL:
            raise UserError("It was stopped, most likely for lack of memory.")
        last_line = _text(errors.fileno()).strip().rpartition("\n")[2].removeprefix("Error: ")
        raise UserError(last_line or f"It ended with status {process.returncode}.")


def _text(descriptor: int) -> str:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")


def _supervise(command: list[str]) -> int:
    os.setpgid(0, 0)
    os.nice(19)
    with suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        Path("/proc/self/oom_score_adj").write_text("1000")  # If memory runs out, this goes before any monitor.

    def end_with_the_home() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_the_home, daemon=True).start()
    # PyTorch's threads wait for each other, so one that shares a core with a monitor would hold them all up.
    threads = {"OMP_NUM_THREADS": str(max(len(os.sched_getaffinity(0)) - 1, 1))}
    status = subprocess.call(command, stdin=subprocess.DEVNULL, env=os.environ | threads)
    # Its workers may have outlived it.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(0, signal.SIGTERM)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_supervise(sys.argv[1:]))
