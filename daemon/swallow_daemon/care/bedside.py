"""Bedside tests. The camera offers a count, and the examiner's is the one that stands."""

import json
from dataclasses import dataclass, field
from typing import Any

from swallow_core.errors import UserError
from swallow_daemon.care.store import Resident, Store

LEAD_IN_S = 3.0
WATER_ML = 150

_LONGEST_S = 600.0
_SETTLES_S = 3.0  # The event of the slowest swallow comes this long after its middle.
_SEEN_SHARE = 0.9
_FEWEST_OBSERVED = 5


@dataclass(frozen=True)
class Kind:
    title: str
    instructions: str
    reference: str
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
        30,
    ),
    "twst": Kind(
        "Timed water swallow test (TWST)",
        f"Only if thin drinks are safe for them. Ask them to drink {WATER_ML} mL of water as quickly as is "
        "comfortable, from the word Go. Stop the timer when the throat comes to rest, or at once if they cough.",
        "Under 10 mL a second is slow (J Neurol Neurosurg Psychiatry 55:822). Speed falls with age, so many healthy "
        "older people are below this.",
    ),
    "tomass": Kind(
        "Test of masticating and swallowing solids (TOMASS)",
        "Only if solid food is safe for them. Ask them to eat one cracker as quickly as is comfortable, and to say "
        "their name when done. Count the bites, and stop the timer at the name.",
        "Healthy older adults average 2.65 bites, 51 chews, 3.39 swallows and 49 seconds (a Turkish study of 144 "
        "adults). Norms differ by cracker and country.",
    ),
}


@dataclass
class Trial:
    """One test as it runs. Its times are on the journal's clock."""

    kind: str
    resident: Resident
    model: str
    commissioned: bool
    start_s: float
    end_s: float = 0.0
    swallows: list[float] = field(default_factory=list)
    chews: list[float] = field(default_factory=list)
    seen_s: float = 0.0
    confirmed: bool = False

    def __post_init__(self) -> None:
        self.end_s = self.start_s + (KINDS[self.kind].seconds or _LONGEST_S)

    def stop(self, now_s: float) -> None:
        if not KINDS[self.kind].seconds:
            self.end_s = min(self.end_s, max(now_s, self.start_s + 1))

    def holds(self, time_s: float) -> bool:
        return self.start_s <= time_s <= self.end_s

    def over(self, now_s: float) -> bool:
        return now_s > self.end_s + _SETTLES_S

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    def count(self, times_s: list[float]) -> int | None:
        """None if the camera's count would mislead."""
        if not self.commissioned or self.seen_s < _SEEN_SHARE * self.seconds:
            return None
        return sum(map(self.holds, times_s))


def confirm(store: Store, trial: Trial, start_s: float, entered: dict[str, int | None]) -> None:
    """Store a finished test with what the examiner entered."""
    needed = {"twst": ["swallows", "left_ml"], "tomass": ["swallows", "bites", "chews"]}.get(trial.kind, ["swallows"])
    counts = {name: value for name in needed if (value := entered.get(name)) is not None and 0 <= value <= 999}
    if len(counts) < len(needed) or counts.get("left_ml", 0) > WATER_ML:
        raise UserError(f"Enter each count as a whole number, and no more water left than {WATER_ML} mL.")
    camera = trial.count(trial.swallows)
    result: dict[str, Any] = {**counts, "seconds": round(trial.seconds, 1), "camera": camera, "model": trial.model}
    store.resident(trial.resident.id)
    with store.db:
        if trial.kind == "check":
            observed = counts["swallows"]
            result["verified"] = None
            if camera is not None and observed >= _FEWEST_OBSERVED:
                result["verified"] = abs(camera - observed) <= max(1, observed / 5)
                model = trial.model if result["verified"] else None
                store.db.execute("UPDATE residents SET verified_model = ? WHERE id = ?", [model, trial.resident.id])
        store.db.execute(
            "INSERT INTO tests (resident, start_s, kind, result) VALUES (?, ?, ?, ?)",
            [trial.resident.id, start_s, trial.kind, json.dumps(result)],
        )
    trial.confirmed = True


@dataclass(frozen=True)
class Outcome:
    start_s: float
    kind: Kind
    text: str


def outcomes(store: Store, resident: Resident, since_s: float = 0) -> list[Outcome]:
    """Newest first."""
    query = "SELECT start_s, kind, result FROM tests WHERE resident = ? AND start_s >= ? ORDER BY id DESC LIMIT 50"
    return [
        Outcome(row[0], KINDS[row[1]], _words(row[1], json.loads(row[2])))
        for row in store.rows(query, resident.id, since_s)
    ]


def _words(kind: str, result: dict[str, Any]) -> str:
    swallows, seconds = result["swallows"], result["seconds"]
    text = f"{swallows} swallow{'s' * (swallows != 1)} in {seconds:.0f} s"
    if kind == "twst":
        drunk = WATER_ML - result["left_ml"]
        each = f", {drunk / swallows:.0f} mL and {seconds / swallows:.1f} s a swallow" if swallows else ""
        return f"{drunk} mL with {text}: {drunk / seconds:.1f} mL a second{each}."
    if kind == "tomass":
        return f"{result['bites']} bites, {result['chews']} chews and {text}."
    if kind == "rsst":
        return f"{text}, which is fewer than 3." if swallows < 3 else f"{text}."
    if result["camera"] is None:
        return f"{text}. The camera had no count, so nothing was verified."
    verdicts = {True: "Verified.", False: "Not verified.", None: f"It takes {_FEWEST_OBSERVED} swallows to verify."}
    return f"{text}; the camera counted {result['camera']}. {verdicts[result['verified']]}"
