"""The terminal, which is all that a Jetson reached over SSH has."""

import os
import re
import select
import shutil
import sys
import termios
import tty
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from swallow_core.errors import UserError
from swallow_kernels.jit import U8

_NAMES = {"\n": "enter", "\r": "enter", "A": "up", "B": "down", "C": "right", "D": "left"}


class Screen:
    def __init__(self) -> None:
        self._keys: deque[str] = deque()

    def key(self, timeout_s: float) -> str:
        """A character in lower case, `enter`, an arrow's direction, or nothing."""
        if not self._keys and select.select([sys.stdin], [], [], timeout_s)[0]:
            typed = os.read(sys.stdin.fileno(), 256).decode(errors="replace") or "q"
            for arrow, character in re.findall(r"\x1b[\[O][\d;]*(.)|(.)", typed, re.DOTALL):
                self._keys.append(_NAMES.get(arrow or character.lower(), character.lower()))
        return self._keys.popleft() if self._keys else ""

    def show(self, lines: Sequence[str], picture: U8 | None = None) -> None:
        columns, height = shutil.get_terminal_size()
        rows = [line[: columns - 1] for line in lines]
        if picture is not None:
            rows += _blocks(picture, columns - 1, height - len(lines))
        print("\x1b[H" + "\x1b[K\n".join(rows) + "\x1b[J", end="", flush=True)


def _blocks(picture: U8, columns: int, rows: int) -> list[str]:
    """A half block shows two pixels, in the greys that every 256-colour terminal has."""
    height, width = picture.shape
    scale = min(columns / width, 2 * max(rows, 0) / height)
    ys, xs = ((np.arange(int(side * scale) // 2 * 2) / scale).astype(int) for side in (height, width))
    greys = (232 + picture[np.ix_(ys, xs)].astype(int) * 24 // 256).tolist()
    return [
        "".join(f"\x1b[38;5;{top};48;5;{bottom}m\u2580" for top, bottom in zip(upper, lower, strict=True)) + "\x1b[m"
        for upper, lower in zip(greys[::2], greys[1::2], strict=True)
    ]


@contextmanager
def full_screen() -> Iterator[Screen]:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError("This needs a terminal to read keys from. Over SSH, use `ssh -t`.")
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    print("\x1b[?1049h\x1b[?25l", end="")  # The second screen, without a cursor.
    try:
        yield Screen()
    finally:
        print("\x1b[?25h\x1b[?1049l", end="", flush=True)
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
