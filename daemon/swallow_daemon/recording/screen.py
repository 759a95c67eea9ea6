"""The terminal, which is all that a Jetson reached over SSH has."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from blessed import Terminal

from swallow_core.errors import UserError
from swallow_kernels.jit import U8


class Screen:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal

    def key(self, timeout_s: float) -> str:
        """A letter in lower case, a name such as KEY_LEFT, or nothing."""
        key = self._terminal.inkey(timeout_s)
        return str(key.name) if key.is_sequence else key.lower()

    def show(self, lines: Sequence[str], picture: U8 | None = None) -> None:
        terminal = self._terminal
        rows = [line[: terminal.width] for line in lines]
        if picture is not None:
            rows += self._blocks(picture, terminal.width, terminal.height - len(lines))
        print(terminal.home + f"{terminal.clear_eol}\n".join(rows) + terminal.clear_eos, end="", flush=True)

    def _blocks(self, picture: U8, columns: int, rows: int) -> list[str]:
        """A half block shows two pixels, in the greys that every 256-colour terminal has."""
        height, width = picture.shape
        scale = min(columns / width, 2 * max(rows, 0) / height)
        ys, xs = ((np.arange(int(side * scale) // 2 * 2) / scale).astype(int) for side in (height, width))
        greys = 232 + picture[np.ix_(ys, xs)].astype(int) * 24 // 256
        return [
            "".join(f"\x1b[38;5;{top};48;5;{bottom}m\u2580" for top, bottom in zip(upper, lower, strict=True))
            + self._terminal.normal
            for upper, lower in zip(greys[::2], greys[1::2], strict=True)
        ]


@contextmanager
def full_screen() -> Iterator[Screen]:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError("This needs a terminal to read keys from. Over SSH, use `ssh -t`.")
    terminal = Terminal()
    with terminal.fullscreen(), terminal.cbreak(), terminal.hidden_cursor():
        yield Screen(terminal)
