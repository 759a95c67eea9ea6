"""What was found in one recording or stream."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core.labels.tables import Label
from swallow_core.preprocessing.throat_trace import ThroatTrace

_UNSCORED = {"obscured": "hidden", "no_subject": "empty"}


@dataclass(frozen=True)
class Event:
    start_s: float
    end_s: float
    type: str
    """`swallow`, or `candidate` if the model has no pass on this kind of input."""
    kind: str
    confidence: float
    time_to_top_s: float | None
    rise_mm: float | None


@dataclass(frozen=True)
class Span:
    start_s: float
    end_s: float
    state: str
    detail: str | None


@dataclass(frozen=True, repr=False)
class Analysis:
    name: str
    input: str
    model: str
    commissioned: bool
    """Whether the model has a pass on this kind of input."""
    frames: int
    events: list[Event]
    states: list[Span]
    """No event means no swallow only while the state is `watching`."""
    scores: NDArray[Any]
    """A record for each window: `time_s`, `swallow`, the share of each class, and the crop's `x`, `y` and `side`."""
    trace: ThroatTrace | None
    labels: list[Label] = field(default_factory=list)
    """From a table beside the recording."""

    @property
    def seconds(self) -> float:
        return self.states[-1].end_s if self.states else 0.0

    def seconds_in(self, state: str) -> float:
        return sum(span.end_s - span.start_s for span in self.states if span.state == state)

    @property
    def summary(self) -> str:
        if not (watched_s := self.seconds_in("watching")):
            return "No throat was in view, so nothing is known about swallows."
        name = "swallow" if self.commissioned else "candidate"
        count = len(self.events)
        return f"{count} {name}{'s' * (count != 1)} in the {watched_s:.1f} s when a throat was in view."

    def as_labels(self) -> list[Label]:
        """The events, and the time that was not watched."""
        labels, last_s = [], 0.0
        for event in self.events:
            start_s, end_s = max(event.start_s, last_s), min(event.end_s, self.seconds)
            if end_s > start_s:
                labels.append(Label(start_s, last_s := end_s, "swallow" if event.kind == "unknown" else event.kind))
        unwatched = [span for span in self.states if span.state != "watching" and span.end_s - span.start_s > 0.002]
        return labels + [Label(span.start_s, span.end_s, _UNSCORED.get(span.state, "unsure")) for span in unwatched]

    def __repr__(self) -> str:
        return f"<Analysis of {self.name}, {self.input} input: {self.summary}>"

    def _repr_html_(self) -> str:
        from swallowd.analysing.pages import drawing

        return drawing(self)


def score_records(rows: list[dict[str, float]]) -> NDArray[Any]:
    names = list(rows[0]) if rows else ["time_s", "swallow", "x", "y", "side"]
    return np.array([tuple(row.values()) for row in rows], [(name, float) for name in names])
