"""A model's card: what it expects, what it was trained on, and what it has been shown to do."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import Field, field_validator, model_validator

from swallow_core.detection.sequence import window_outputs
from swallow_core.frames import Input
from swallow_core.labels.tables import ACTIVITY_OF, SWALLOWS
from swallow_core.settings import Settings, Strict

FORMAT = 2
"""The newest. A model is written in format 1 unless it has a sequence network."""

MIN_CHEWING_FOUND = 0.7
MAX_MISTAKEN_FOR_CHEWING = 0.15

Reality = Literal["simulated", "real"]
Precision = Literal["fp32", "fp16"]


def reality(source: Input) -> Reality:
    return "simulated" if source == "simulated" else "real"


class SequenceSpec(Strict):
    frames: int = Field(ge=1, description="In the window whose outputs it reads")
    measures: bool = Field(description="It has been taught a swallow's rise and top, and the rate of chewing")


class NetworkSpec(Strict):
    architecture: str
    activation: str = "relu"
    slope: float = Field(0.01, description="Of LeakyReLU")
    classes: list[str]
    timing: bool = Field(description="Two more outputs place the swallow: its offset in s, and ln of its length")
    sequence: SequenceSpec | None = Field(None, exclude_if=lambda sequence: sequence is None)

    @field_validator("classes")
    @classmethod
    def _known(cls, classes: list[str]) -> list[str]:
        if not set(classes) <= {*SWALLOWS, *ACTIVITY_OF} or not set(classes) & set(SWALLOWS):
            raise ValueError("must be labels, and include a kind of swallow")
        return classes

    @property
    def outputs(self) -> int:
        return window_outputs(self.sequence.frames) if self.sequence else len(self.classes) + 2 * self.timing


class Training(Strict):
    """One run. Its people and recordings include those that were only used for validation."""

    part: Literal["finder", "network"]
    command: str
    inputs: list[Reality]
    minutes: float | None = Field(None, description="Of video; the finder learns from stills")
    people: list[str] = Field([], description="The names of their folders")
    simulated_seeds: list[tuple[int, int]] = Field([], description="Simulated people, from and up to")
    recordings: list[str] = Field([], description="SHA-256 of each")
    split: Literal["person", "clip"] = "person"

    def included(self, person: str) -> bool:
        prefix, _, seed = person.partition("-")
        by_seed = prefix == "simulated" and seed.isdecimal()
        return person in self.people or (by_seed and any(a <= int(seed) < b for a, b in self.simulated_seeds))


def seed_ranges(seeds: Iterable[int]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for seed in sorted(set(seeds)):
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == seed else seed, seed + 1))
    return ranges


class Evaluation(Strict):
    input: Reality
    passed: bool
    shortfalls: list[str]
    fingerprint: str
    precision: Precision
    date: str
    data: str = Field(description="The arguments of `swallow-model evaluate` that name what it ran on")
    figures: dict[str, float | None]

    @property
    def chewing_passed(self) -> bool:
        return self.passed and not chewing_shortfall(self.figures)


def chewing_shortfall(figures: Mapping[str, float | None]) -> str | None:
    """Why no alert may rest on chewing, going by an evaluation's figures."""
    found, mistaken = figures.get("chewing_found"), figures.get("mistaken_for_chewing")
    if found is None or mistaken is None:
        return "chewing was not tested"
    if found < MIN_CHEWING_FOUND:
        return f"{found:.0%} of chewing was found, below {MIN_CHEWING_FOUND:.0%}"
    if mistaken > MAX_MISTAKEN_FOR_CHEWING:
        return f"{mistaken:.0%} of rest or of talking was taken for chewing, above {MAX_MISTAKEN_FOR_CHEWING:.0%}"
    return None


class BaseCard(Strict):
    """What the cards of depth models and of VFSS models share."""

    format: Literal[1, 2] = 1
    kind: str
    name: str
    sha256: dict[str, str] = Field(description="Of each other file in the folder")
    training: list[Training]
    evaluations: list[Evaluation] = Field([], description="Oldest first")

    def digest(self, *parts: str) -> str:
        """Of the weights and `parts`."""
        return hashlib.sha256("\n".join([*sorted(self.sha256.values()), *parts]).encode()).hexdigest()


class Card(BaseCard):
    kind: Literal["depth"] = "depth"
    network: NetworkSpec
    settings: Settings
    typical_swallow_s: float = Field(gt=0, description="The length of an event, where the network gives none")

    @model_validator(mode="after")
    def _sequence_fits(self) -> "Card":
        if self.network.sequence and self.network.sequence.frames != self.settings.window.frames:
            raise ValueError("its sequence model is for windows of another number of frames")
        return self

    def fingerprint(self, settings: Settings) -> str:
        """Changes with anything but precision that could change a detection.

        Defaults are written out, so that a release which changes one voids the passes that relied on it.
        """
        return self.digest(self.network.model_dump_json(), settings.model_dump_json(), str(self.typical_swallow_s))
