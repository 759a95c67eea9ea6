"""What a person does over time, as curves for each moving part, with the labels that go with them."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from swallow_core.labels.protocol import Step, steps_until
from swallow_core.labels.tables import VOWELS, Label
from swallow_simulator.habits import Habits
from swallow_simulator.meshes import Floats, ramp

Script = Literal["meal", "tasks", "rest", "distractions", "empty", "protocol"]

# Jaw, pucker and spread in millimetres, at the start and at the end of /eI/, /i:/, /aI/, /oU/ and /u:/.
_VOWEL_SHAPES = dict(
    zip(
        VOWELS,
        [
            ((10, 0, 3), (5, 0, 5)),
            ((3, 0, 7), (3, 0, 7)),
            ((19, 0, 1), (6, 0, 4)),
            ((12, 4, 0), (6, 8, 0)),
            ((3, 10, 0), (3, 10, 0)),
        ],
        strict=True,
    )
)
_POSTURE = {"pitch": 1.2, "yaw": 2, "roll": 1, "lean": 0.25, "twist": 0.8, "x": 1.5, "y": 0.6, "z": 1.5}
_TOP_SHARE = 0.95


class Rise(NamedTuple):
    """How far the larynx rose in a swallow, and how long it took to come within a twentieth of that."""

    rise_mm: float
    time_to_top_s: float


class Motion:
    """Curves are in millimetres or degrees. Those of props, and `away`, run from 0 to 1."""

    def __init__(self, times_s: Floats, habits: Habits, rng: np.random.Generator, *, hard: bool) -> None:
        self.curves: dict[str, Floats] = defaultdict(lambda: np.zeros(len(times_s)))
        self.labels: list[Label] = []
        self.sequential: set[Label] = set()
        """The swallows that are part of a run of gulps."""
        self.chews_s: list[float] = []
        self._times_s, self._habits, self._rng, self._hard = times_s, habits, rng, hard
        self._now_s = 0.0

    def play(self, script: "Script | Callable[[Motion], object]") -> "Motion":
        end_s = float(self._times_s[-1])
        self._idle()
        if callable(script):
            script(self)
        elif script == "empty":
            self.curves["away"] += 1
        elif script == "protocol":
            for step, start_s in steps_until(end_s):
                self._obey(step, start_s)
        elif script != "rest":
            self._improvise(script, end_s)
        self.labels = [
            Label(label.start_s, min(label.end_s, round(end_s, 3)), label.name)
            for label in self.labels
            if label.start_s < end_s - 0.1
        ]
        return self

    def rise_in(self, swallow: Label) -> Rise:
        first, end = np.searchsorted(self._times_s, [swallow.start_s, swallow.end_s])
        lift_mm = self.curves["lift"][first : end + 1] - self.curves["lift"][first]
        top = first + int(np.argmax(lift_mm >= _TOP_SHARE * lift_mm.max()))
        return Rise(float(lift_mm.max()), float(self._times_s[top]) - swallow.start_s)

    def _obey(self, step: Step, start_s: float) -> None:
        self._now_s = max(self._now_s, start_s + self._rng.uniform(0.5, 1))
        once: dict[str, Callable[[], None]] = {name: partial(self.vowel, name) for name in VOWELS}
        once |= {"eating": self.eat, "drinking": self.drink, "saliva": self.saliva}
        once |= {"breath": self.breathe, "cough": self.cough, "yawn": self.yawn}
        repeated = {"talking": [self.talk], "chewing": [self.chew], "moving": [self.nod, self.turn, self.lean]}
        if action := once.get(step.swallow or step.activity):
            action()
        elif choices := repeated.get(step.activity):
            while self._now_s < start_s + step.seconds - 5:
                choices[self._rng.integers(len(choices))]()

    def _distractions(self) -> list[Callable[[], None]]:
        others: list[Callable[[], None]] = [self.talk, self.chew, self.nod, self.turn, self.lean, self.breathe]
        others += [self.cough, self.yawn, self.talk, self.chew, self.reach] if self._hard else []
        return [*others, lambda: self.vowel(VOWELS[self._rng.integers(len(VOWELS))])]

    def _improvise(self, script: Script, end_s: float) -> None:
        rng, others = self._rng, self._distractions()
        vowels = [partial(self.vowel, name) for name in VOWELS]
        swallowing: list[Callable[[], None]] = [self.eat, self.drink, self.drink, self.saliva, self.saliva]
        paper: list[Callable[[], None]] = [*vowels, self.breathe, self.eat, self.drink]
        self._now_s = rng.uniform(2, 3)
        turn = 0
        while self._now_s < end_s:
            if script == "tasks":
                paper[turn % len(paper)]()
            elif script == "meal" and self._hard and rng.random() < 0.04:
                self.cover() if rng.random() < 0.75 else self.leave()
            else:
                # A meal opens with a swallow, so that even a short one has something to find.
                choices = swallowing if script == "meal" and (turn == 0 or rng.random() < 0.5) else others
                choices[rng.integers(len(choices))]()
            self._now_s += rng.uniform(1.2, 2.2) if script == "tasks" else rng.uniform(0.1, 2.2)
            turn += 1

    # The building blocks.

    def _pulse(self, start_s: float, rise_s: float, hold_s: float, fall_s: float, **sizes: float) -> None:
        """Move parts out and back. Each pulse has a skew of its own, so that no one curve can be learnt."""
        end_s = start_s + rise_s + hold_s + fall_s
        span = slice(*np.searchsorted(self._times_s, [start_s, end_s]))
        times_s = self._times_s[span]
        up, down = self._rng.uniform(0.65, 1.5, 2)
        shape = ramp(times_s, start_s, start_s + rise_s) ** up * ramp(times_s, end_s, end_s - fall_s) ** down
        for part, size in sizes.items():
            self.curves[part][span] += size * shape

    def _took(self, seconds: float, name: str) -> Label:
        label = Label(round(self._now_s, 3), round(self._now_s + seconds, 3), name)
        self.labels.append(label)
        self._now_s += seconds
        return label

    def _maybe(self, chance: float, low: float, high: float) -> float:
        return self._rng.uniform(low, high) * (self._rng.random() < chance)

    def _idle(self) -> None:
        """Breathing, sway and tremor, which never stop."""
        rng, times_s = self._rng, self._times_s

        def waves(low_hz: float, high_hz: float, count: int) -> Floats:
            phases = 2 * np.pi * (times_s[:, None] * rng.uniform(low_hz, high_hz, count) + rng.random(count))
            return np.asarray(np.sin(phases).sum(axis=1) / np.sqrt(count))

        restless = rng.uniform(0.1, 1.5 if self._hard else 1)
        for part, size in _POSTURE.items():
            self.curves[part] += restless * size * (waves(0.02, 0.25, 5) + 0.15 * waves(0.3, 1.2, 4))
        breathing = waves(0.2, 0.33, 2)
        self.curves["breath"] += rng.uniform(0.5, 2.5) * breathing
        self.curves["lift"] -= rng.uniform(0, 1.2) * breathing
        self.curves["pitch"] += self._habits.slump_deg + self._habits.tremor_deg * waves(4, 6, 2)
        self.curves["yaw"] += self._habits.tremor_deg * waves(4, 6, 2)
        self.curves["jaw"] += 1.5 * self._habits.tremor_deg * (1 + waves(4, 6, 1))

    def _swallow(self, kind: str, seconds: float | None = None, *, lift_share: float = 1) -> Label:
        rng, habits, start_s = self._rng, self._habits, self._now_s
        seconds = seconds or float(np.clip(habits.swallow_s * rng.uniform(0.8, 1.25), 0.75, 2.1))
        lift_mm = habits.lift_mm * rng.uniform(0.85, 1.15) * lift_share
        if self._hard and lift_share == 1 and rng.random() < 0.15:
            lift_mm = rng.uniform(11, 16)  # A weak swallow.
        rise, hold = rng.uniform(0.22, 0.48), rng.uniform(0.0, 0.3)
        self._pulse(start_s, rise * seconds, hold * seconds, (1 - rise - hold) * seconds, lift=lift_mm)
        # The hyoid moves forward after it has begun to rise.
        quarter_s = seconds / 4
        self._pulse(start_s + quarter_s / 2, quarter_s, quarter_s / 2, quarter_s, thrust=1, floor=habits.floor_mm)
        self._pulse(start_s - 0.45, 0.2, 0, 0.3, lift=self._maybe(0.4, -2.5, 3))
        self._pulse(
            start_s + rng.uniform(-0.3, 0.2),
            *(quarter_s * rng.uniform(0.8, 2, 3)),
            pitch=self._maybe(0.4, -3, 6),
            spread=self._maybe(0.4, 0, 3),
            strain=self._maybe(0.3, 0, 1.5),
            jaw=self._maybe(0.25, -2, 3),
        )
        return self._took(seconds, kind)

    # Swallowing.

    def saliva(self) -> None:
        self._swallow("saliva")

    def eat(self) -> None:
        rng = self._rng
        self._pulse(self._now_s, 0.8, 0.5, 0.7, spoon=self._hard, pitch=rng.uniform(-3, 5), z=rng.uniform(0, 15))
        self._pulse(self._now_s + 0.5, 0.35, 0.2, 0.3, jaw=rng.uniform(12, 28), lift=-rng.uniform(0, 5))
        self._took(1.6, "moving")
        self.chew()
        self._now_s += rng.uniform(0, 0.6)
        self._swallow("eating")
        if self._hard and rng.random() < 0.25:  # A second swallow clears what the first left.
            self._now_s += rng.uniform(0.1, 1.2)
            self._swallow("eating")

    def drink(self) -> None:
        rng, start_s = self._rng, self._now_s
        self._pulse(start_s + 0.7, 0.3, 0.4, 0.3, pucker=rng.uniform(3, 8), jaw=rng.uniform(2, 7))
        self._took(rng.uniform(1.4, 2.2), "moving")
        if self._hard and rng.random() < 0.35:
            first_s, interval_s = self._now_s, rng.uniform(1.05, 1.6)
            held = self._held_between_gulps()
            for _ in range(rng.integers(2, 6)):
                seconds = interval_s * rng.uniform(0.95, 1.1)
                self.sequential.add(self._swallow("drinking", seconds, lift_share=0.999 - held))
            self._pulse(first_s, 0.4, self._now_s - first_s - 0.9, 0.5, lift=held * self._habits.lift_mm)
            lowered_s = self._now_s + rng.uniform(-0.3, 0.3)
        else:
            lowered_s = self._now_s + rng.uniform(-0.6, 1.2)
            self._swallow("drinking")
        self._pulse(start_s, 0.8, lowered_s - start_s - 0.8, 0.8, cup=self._hard, pitch=-rng.uniform(2, 14))
        self._now_s = max(self._now_s, lowered_s + 0.8)

    def _held_between_gulps(self) -> float:
        """In half of all people the larynx stays up between gulps, by this share of its rise."""
        return self._maybe(0.5, 0.15, 0.45)

    # What is not swallowing, though much of it moves the larynx.

    def _chewing_bout(self) -> tuple[int, float]:
        """How many chews, and how far the jaw swings to one side."""
        side = int(self._rng.choice([-1, 1]))
        return int(self._rng.integers(3, 11)), side

    def _talking_bout(self) -> tuple[float, float]:
        """How long, and how loud."""
        return self._rng.uniform(1.5, 6), self._rng.uniform(0.4, 1.2)

    def chew(self) -> None:
        rng, habits, at_s = self._rng, self._habits, self._now_s
        lift_mm, floor_mm = rng.uniform(-4, 4), rng.uniform(-1, 3)
        chews, side = self._chewing_bout()
        for _ in range(chews):
            cycle_s, size = rng.uniform(0.85, 1.2) / habits.chew_hz, rng.uniform(0.6, 1.2)
            halves = (cycle_s / 2, 0, cycle_s / 2)
            self._pulse(at_s, *halves, jaw=habits.chew_mm * size, pitch=-0.6 * size, pucker=rng.uniform(0, 3))
            self._pulse(at_s + cycle_s / 4, *halves, jaw_side=3 * side, lift=lift_mm * size, floor=floor_mm)
            self.chews_s.append(at_s + cycle_s / 2)
            at_s += cycle_s
        self.curves["chew_hz"][slice(*np.searchsorted(self._times_s, [self._now_s, at_s]))] = chews / (
            at_s - self._now_s
        )
        self._took(at_s - self._now_s, "chewing")

    def talk(self) -> None:
        rng, at_s = self._rng, self._now_s
        seconds, loud = self._talking_bout()
        end_s = at_s + seconds
        while at_s < end_s:
            half_s = rng.uniform(0.08, 0.2)
            lips = {"pucker" if rng.random() < 0.4 else "spread": rng.uniform(0, 6)}
            self._pulse(at_s, half_s, 0, 1.4 * half_s, jaw=loud * rng.uniform(2, 13), **lips)
            self._pulse(at_s, half_s, 0, half_s, lift=rng.normal(0, 1.8), floor=rng.normal(0, 1))
            if rng.random() < 0.25:  # Intonation moves the larynx, and emphasis the head.
                self._pulse(at_s, *rng.uniform(0.15, 0.5, 3), lift=rng.uniform(-5, 5), pitch=rng.normal(0, 2.5))
            at_s += 2 * half_s + self._maybe(0.12, 0.1, 0.5)
        self._took(at_s - self._now_s, "talking")

    def vowel(self, name: str) -> None:
        seconds, size = self._rng.uniform(0.9, 1.6), self._rng.uniform(0.7, 1.25)
        fifth_s = seconds / 5
        for delay_s, (jaw, pucker, spread) in zip((0, 2 * fifth_s), _VOWEL_SHAPES[name], strict=True):
            shape = {"jaw": jaw * size, "pucker": pucker * size, "spread": spread * size}
            self._pulse(self._now_s + delay_s, fifth_s, fifth_s, fifth_s, **shape)
        self._pulse(self._now_s, fifth_s, 3 * fifth_s, fifth_s, lift=self._rng.uniform(-5, 5))
        self._took(seconds, name)

    def breathe(self) -> None:
        rng = self._rng
        phases = rng.uniform((1, 0, 1), (1.8, 0.6, 2))
        sizes = {"breath": rng.uniform(6, 16), "lift": -rng.uniform(1, 7), "strain": rng.uniform(0, 3)}
        self._pulse(self._now_s, *phases, **sizes, pitch=-rng.uniform(0, 5), jaw=self._maybe(0.5, 0, 8))
        self._took(phases.sum(), "breath")

    def cough(self) -> None:
        rng, at_s = self._rng, self._now_s + 0.5
        self._pulse(self._now_s, 0.45, 0, 0.4, breath=rng.uniform(3, 9), lift=-rng.uniform(0, 4))
        for _ in range(rng.integers(1, 4)):
            jolt = {"pitch": rng.uniform(2, 9), "lean": rng.uniform(0.3, 2), "jaw": rng.uniform(3, 14)}
            self._pulse(at_s, 0.09, 0.03, 0.25, **jolt, lift=rng.uniform(2, 9), strain=rng.uniform(1, 3))
            at_s += rng.uniform(0.3, 0.55)
        self._took(at_s - self._now_s, "cough")

    def yawn(self) -> None:
        rng = self._rng
        phases = rng.uniform((1, 0.5, 0.6), (2, 2, 1.5))
        sizes = {"jaw": rng.uniform(22, 40), "lift": -rng.uniform(6, 18), "floor": rng.uniform(0, 5)}
        self._pulse(self._now_s, *phases, **sizes, pitch=-rng.uniform(0, 12), breath=rng.uniform(3, 10))
        self._took(phases.sum(), "yawn")

    def _move(self, **sizes: float) -> None:
        phases = self._rng.uniform(0.25, 1.2, 3) * [1, self._rng.uniform(0, 2), 1]
        self._pulse(self._now_s, *phases, **sizes)
        self._took(phases.sum(), "moving")

    def nod(self) -> None:
        pitch = self._rng.uniform(-16, 14)
        for _ in range(self._rng.integers(1, 3)):
            self._move(pitch=pitch, lift=-0.15 * pitch * self._rng.random())

    def turn(self) -> None:
        self._move(yaw=self._rng.uniform(-35, 35), roll=self._rng.normal(0, 6), twist=self._rng.normal(0, 3))

    def lean(self) -> None:
        spreads = {"lean": 2.5, "twist": 4, "x": 18, "y": 9, "z": 15, "pitch": 3}
        self._move(**{part: self._rng.normal(0, spread) for part, spread in spreads.items()})

    def reach(self) -> None:
        """A cup, a spoon or a hand comes up, and nothing is swallowed."""
        prop = str(self._rng.choice(["cup", "spoon", "hand"]))
        self._move(**{prop: self._rng.uniform(0.6, 1)}, pitch=self._rng.uniform(-8, 3), jaw=self._maybe(0.5, 0, 15))

    def wait(self, seconds: float) -> None:
        self._now_s += seconds

    def cover(self, seconds: float | None = None) -> None:
        seconds = seconds or self._rng.uniform(2, 6)
        self._pulse(self._now_s, 0.7, seconds, 0.7, hand=1)
        self._now_s += seconds + 1.4

    def leave(self) -> None:
        seconds = self._rng.uniform(2, 6)
        self._pulse(self._now_s, 1.5, seconds, 1.5, away=1)
        self._took(seconds + 3, "moving")
