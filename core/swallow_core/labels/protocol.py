"""What a volunteer is asked to do: the paper's eight tasks, rest, and what could be taken for a swallow."""

from dataclasses import dataclass
from itertools import pairwise

from swallow_core.labels.tables import VOWELS, Label


@dataclass(frozen=True)
class Step:
    prompt: str
    seconds: float
    activity: str
    swallow: str | None = None
    """The kind of swallow that it should bring."""

    @property
    def short(self) -> str:
        """Its name beside a trace."""
        if self.swallow:
            return _SHORT[self.swallow]
        return self.activity.removeprefix("vowel_").capitalize()


_SHORT = {"eating": "Cracker", "drinking": "Water", "saliva": "Swallow"}
_CRACKER = Step("Eat a bite of cracker, and swallow it", 12, "chewing", "eating")
_WATER = Step("Drink 10 mL of water in one swallow", 7, "moving", "drinking")
_SALIVA = Step("Swallow once, with nothing in your mouth", 5, "rest", "saliva")
_SOUNDS = ("A, as in day", "E, as in see", "I, as in eye", "O, as in go", "OO, as in too")

# Three rounds from each of three people meet every condition of a pass.
ROUND = (
    Step("Sit still, and breathe as usual", 20, "rest"),
    _WATER,
    *(Step(f"Say {sound}", 3, name) for sound, name in zip(_SOUNDS, VOWELS, strict=True)),
    Step("Take one deep breath", 6, "breath"),
    _CRACKER,
    _WATER,
    Step("Talk about anything, or read aloud", 30, "talking"),
    _SALIVA,
    Step("Chew with an empty mouth", 20, "chewing"),
    _CRACKER,
    Step("Nod, look from side to side, and lean about", 18, "moving"),
    _WATER,
    Step("Cough", 4, "cough"),
    Step("Yawn", 6, "yawn"),
    _SALIVA,
    Step("Sit still again", 6, "rest"),
)
ROUND_S = sum(step.seconds for step in ROUND)

_DOUBLE_PRESS_S = 0.5
_BITE_S = 3.0


def with_press(marks_s: list[float], time_s: float) -> list[float]:
    """A second press for the same swallow adds nothing."""
    if any(abs(time_s - mark_s) <= _DOUBLE_PRESS_S for mark_s in marks_s):
        return marks_s
    return sorted([*marks_s, time_s])


def steps_until(end_s: float) -> list[tuple[Step, float]]:
    """Each step that starts before `end_s`, with its start."""
    steps: list[tuple[Step, float]] = []
    start_s = 0.0
    while start_s < end_s:
        steps.append((step := ROUND[len(steps) % len(ROUND)], start_s))
        start_s += step.seconds
    return steps


def labels_from(marks_s: list[float], end_s: float) -> list[Label]:
    """The steps, the marks, and `unsure` over each step that should have brought a swallow and has no mark."""
    labels = []
    for step, start_s in steps_until(end_s - 0.1):
        span = start_s, min(start_s + step.seconds, end_s)
        marks = [mark_s for mark_s in marks_s if span[0] <= mark_s < span[1]]
        labels += _activities(step, *span, marks)
        labels += [Label(mark_s, mark_s, step.swallow or "swallow") for mark_s in marks]
        if step.swallow and not marks:
            labels.append(Label(*span, "unsure"))
    return labels


def _activities(step: Step, start_s: float, end_s: float, marks_s: list[float]) -> list[Label]:
    """A cracker is chewed only from the bite until it is swallowed."""
    if step is _CRACKER and marks_s and start_s + _BITE_S + 0.1 < marks_s[0] < end_s - 0.1:
        edges_s = pairwise((start_s, start_s + _BITE_S, marks_s[0], end_s))
        return [Label(*span, name) for span, name in zip(edges_s, ("moving", "chewing", "rest"), strict=True)]
    return [Label(start_s, end_s, step.activity)]
