"""Bedside tests. The camera offers a count, and the examiner's is the one that stands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from swallow_core.errors import UserError

LEAD_IN_S = 3.0
WATER_ML = 150
BY_MOUTH = ("twst", "tomass")
"""The tests that give water or a cracker."""
LONGEST_S = 600.0

_SETTLES_S = 3.0  # The event of the slowest swallow comes this long after its middle.
_CHEWS_SETTLE_S = 7.0
_SEEN_SHARE = 0.9
_FEWEST_OBSERVED = 5


@dataclass(frozen=True)
class Kind:
    title: str
    instructions: str
    reference: str
    counts: tuple[str, ...] = ("swallows",)
    """What the examiner enters."""
    seconds: float | None = None
    """None where the examiner stops the timer."""


KINDS = {
    "check": Kind(
        "Count check",
        f"Offer {_FEWEST_OBSERVED} or more separate sips or spoonfuls of the usual texture. Watch the throat, and "
        "count every swallow yourself. Stop the timer after the last.",
        "The camera's counts are verified if it is within one swallow, or a fifth, of yours.",
    ),
    "rsst": Kind(
        "Repetitive saliva swallowing test (RSST)",
        "Ask them to swallow their saliva as many times as they can in 30 seconds.",
        "Fewer than 3 calls for investigation. Healthy older adults average 5.9, and young adults 7.4 "
        "(Oguchi and others, 2000).",
        seconds=30,
    ),
    "twst": Kind(
        "Timed water swallow test (TWST)",
        f"Only if thin drinks are safe for them. Ask them to drink {WATER_ML} mL of water as quickly as is "
        "comfortable, from the word Go. Stop the timer when the throat comes to rest, or at once if they cough.",
        "Under 10 mL a second is slow (J Neurol Neurosurg Psychiatry 55:822). Speed falls with age, so many healthy "
        "older people are below this.",
        ("swallows", "left_ml"),
    ),
    "tomass": Kind(
        "Test of masticating and swallowing solids (TOMASS)",
        "Only if solid food is safe for them. Ask them to eat one cracker as quickly as is comfortable, and to say "
        "their name when done. Count the bites, and stop the timer at the name.",
        "Healthy older adults average 2.65 bites, 51 chews, 3.39 swallows and 49 seconds (a Turkish study of 144 "
        "adults). Norms differ by cracker and country.",
        ("swallows", "bites", "chews"),
    ),
}


@dataclass
class Trial:
    """What the camera makes of one test as it runs. Its times are on the journal's clock."""

    test: int
    kind: str
    from_s: float
    to_s: float
    swallows: int = 0
    chews: int = 0
    seen_s: float = 0.0
    disturbed: bool = False
    """Whether someone else may have been in the seat for part of it."""

    def holds(self, time_s: float) -> bool:
        return self.from_s <= time_s <= self.to_s

    def see(self, from_s: float, to_s: float) -> None:
        self.seen_s += max(min(to_s, self.to_s) - max(from_s, self.from_s), 0)

    def counted(self, now_s: float) -> bool:
        """Whether all that the examiner is offered has come in."""
        return now_s > self.to_s + settling_s(self.kind)

    def forgotten(self, now_s: float) -> bool:
        return now_s > self.to_s + _CHEWS_SETTLE_S

    @property
    def seen_throughout(self) -> bool:
        return not self.disturbed and self.seen_s >= _SEEN_SHARE * (self.to_s - self.from_s)


def warning(kind: str, food_level: int | None, drink_level: int | None) -> str | None:
    """Why this test may not be safe for someone on these IDDSI levels."""
    if kind == "twst" and drink_level != 0:
        level = "is not recorded" if drink_level is None else f"is {drink_level}, which excludes water"
        return f"Their drink level {level}."
    if kind == "tomass" and food_level != 7:
        level = "is not recorded" if food_level is None else f"is {food_level}, which excludes a cracker"
        return f"Their food level {level}."
    return None


def settling_s(kind: str) -> float:
    return _CHEWS_SETTLE_S if "chews" in KINDS[kind].counts else _SETTLES_S


def result_of(kind: str, entered: Mapping[str, int | None], seconds: float, camera: int | None) -> dict[str, Any]:
    """For a count check, `verified` is None if it shows nothing either way."""
    needed = KINDS[kind].counts
    counts = {name: value for name in needed if (value := entered.get(name)) is not None and 0 <= value <= 999}
    if len(counts) < len(needed) or counts.get("left_ml", 0) > WATER_ML:
        raise UserError(f"Enter each count as a whole number, and no more water left than {WATER_ML} mL.")
    result: dict[str, Any] = {**counts, "seconds": round(seconds, 1), "camera": camera}
    if kind == "check":
        observed = counts["swallows"]
        result["verified"] = None
        if camera is not None and observed >= _FEWEST_OBSERVED:
            result["verified"] = abs(camera - observed) <= max(1, observed / 5)
    return result


def count_of(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def in_words(kind: str, result: Mapping[str, Any]) -> str:
    if "damaged" in result:
        return "Its result is damaged, and cannot be read."
    swallows, seconds = result["swallows"], result["seconds"]
    text = f"{count_of(swallows, 'swallow')} in {seconds:.0f} s"
    if kind == "twst":
        drunk = WATER_ML - result["left_ml"]
        each = f", {drunk / swallows:.0f} mL and {seconds / swallows:.1f} s a swallow" if swallows else ""
        return f"{drunk} mL with {text}: {drunk / seconds:.1f} mL a second{each}."
    if kind == "tomass":
        return f"{count_of(result['bites'], 'bite')}, {count_of(result['chews'], 'chew')} and {text}."
    if kind == "rsst":
        return f"{text}, which is fewer than 3." if swallows < 3 else f"{text}."
    if result["camera"] is None:
        return f"{text}. The camera had no count, so nothing was verified."
    verdicts = {True: "Verified.", False: "Not verified.", None: f"It takes {_FEWEST_OBSERVED} swallows to verify."}
    return f"{text}; the camera counted {result['camera']}. {verdicts[result['verified']]}"
