"""Dividing examples into training, validation and test sets."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from swallow_core.errors import UserError

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Split:
    by: Literal["person", "clip"] = "person"
    """By clip, the same people are on both sides, so the figures flatter and no pass can be earned."""
    fold: int = 0
    folds: int = 10
    """The test set is one of this many equal parts: ten give the paper's 7:2:1."""
    seed: int = 0

    def apply(
        self, items: Sequence[_Item], person: Callable[[_Item], str], *, validation: float, test: bool
    ) -> tuple[list[_Item], list[_Item], list[_Item]]:
        keys: list[Hashable] = [person(item) if self.by == "person" else index for index, item in enumerate(items)]
        groups = sorted(set(keys), key=str)
        if len(groups) < 2 + test:
            raise UserError(f"Training needs at least {2 + test} people, so that some can be held out.")
        groups = [groups[index] for index in np.random.default_rng(self.seed).permutation(len(groups))]
        tested = set(groups[self.fold :: self.folds]) if test else set()
        if test and not tested:
            raise UserError(f"There are too few people for {self.folds} folds.")
        rest = [group for group in groups if group not in tested]
        held_out = set(rest[: int(np.clip(round(validation * len(groups)), 1, len(rest) - 1))])
        parts: tuple[list[_Item], list[_Item], list[_Item]] = [], [], []
        for key, item in zip(keys, items, strict=True):
            parts[2 if key in tested else 1 if key in held_out else 0].append(item)
        return parts
