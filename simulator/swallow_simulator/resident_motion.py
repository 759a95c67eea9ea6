"""What a care-home resident does differently: weak and slow swallows, failed tries, and soft food."""

from collections.abc import Callable

import numpy as np

from swallow_core.labels.tables import Label
from swallow_simulator.habits import Habits
from swallow_simulator.meshes import Floats, ramp
from swallow_simulator.motion import Motion

_LARGEST_TRY_MM = 6.0
_LARGEST_TRY_SHARE = 0.5  # Of the person's own rise.


class ResidentMotion(Motion):
    def __init__(self, times_s: Floats, habits: Habits, rng: np.random.Generator) -> None:
        super().__init__(times_s, habits, rng, hard=True)
        assert habits.resident
        self._resident = habits.resident

    def _distractions(self) -> list[Callable[[], None]]:
        tries = [self.try_to_swallow] * round(2 * self._resident.hesitancy)
        return [*super()._distractions(), self.slow_nod, self.held_vowel, self.work_the_mouth, *tries]

    def _swallow(self, kind: str, seconds: float | None = None, *, lift_share: float = 1) -> Label:
        """`seconds` is given for a gulp in a run. Impairment slows those too."""
        rng, habits, resident = self._rng, self._habits, self._resident
        if not seconds and rng.random() < resident.hesitancy:
            self._bob()
        if not seconds or resident.swallowing != "healthy":
            seconds = float(np.clip(habits.swallow_s * rng.uniform(0.75, 1.3), *resident.swallow_range_s))
            lift_share = 1
        lift_mm = float(np.clip(habits.lift_mm * rng.uniform(0.85, 1.15), *resident.lift_range_mm)) * lift_share
        start_s, end_s = self._now_s, self._now_s + seconds
        rise_s = seconds * rng.uniform(0.18, 0.48)
        hold_s = seconds * rng.uniform(0, 0.3) * float(rng.choice([0.5, 1, 1.2]))
        if rng.random() < 0.2 * resident.hesitancy:  # A quick rise, and a long hold.
            rise_s, hold_s = seconds * rng.uniform(0.12, 0.22), seconds * rng.uniform(0.4, 0.6)
        span = slice(*np.searchsorted(self._times_s, [start_s, end_s]))
        times_s = self._times_s[span]
        rising = self._climb((times_s - start_s) / rise_s, stepped=rng.random() < 0.25 * resident.hesitancy)
        fall_s = seconds - rise_s - hold_s
        falling = self._climb((end_s - times_s) / fall_s, stepped=rng.random() < 0.5 * resident.hesitancy)
        self.curves["lift"][span] += lift_mm * rising * falling

        quarter_s = seconds / 4
        self._pulse(start_s + quarter_s / 2, quarter_s, quarter_s / 2, quarter_s, thrust=1, floor=habits.floor_mm)
        self._pulse(start_s - 0.45, 0.2, 0, 0.3, lift=self._maybe(0.3, -2.5, 2.5))
        effort = {"spread": self._maybe(0.4, 0, 3), "strain": self._maybe(0.3, 0, 1.5), "jaw": self._maybe(0.3, -2, 3)}
        self._pulse(start_s + rng.uniform(-0.3, 0.2), *(quarter_s * rng.uniform(0.8, 1.8, 3)), **effort)
        if rng.random() < 0.4:  # The head dips with the effort, or is moving anyway.
            head = {"pitch": rng.uniform(-5, 9), "yaw": self._maybe(0.4, -12, 12), "z": rng.normal(0, 4)}
            self._pulse(start_s + rng.uniform(-0.8, 2 * quarter_s), *rng.uniform(0.3, 1.3, 3), **head)
        return self._took(seconds, kind)

    def _climb(self, progress: Floats, *, stepped: bool) -> Floats:
        """From 0 to 1 as `progress` goes from 0 to 1, perhaps with a pause on the way."""
        rng = self._rng
        if stepped:
            level, pause_at, pause = rng.uniform((0.35, 0.4, 0.05), (0.65, 0.6, 0.15))
            return np.asarray(
                level * ramp(progress, 0, pause_at - pause) + (1 - level) * ramp(progress, pause_at + pause, 1)
            )
        straight = self._maybe(0.3, 0, 0.7)
        curve = (1 - straight) * ramp(progress, 0, 1) + straight * progress.clip(0, 1)
        return np.asarray(curve ** rng.uniform(0.7, 1.4))

    def _try_mm(self) -> float:
        return self._rng.uniform(0.4, 1) * min(_LARGEST_TRY_SHARE * self._habits.lift_mm, _LARGEST_TRY_MM)

    def _bob(self) -> None:
        for _ in range(self._rng.integers(1, 4)):
            half_s = self._rng.uniform(0.15, 0.4)
            self._pulse(self._now_s, half_s, 0, half_s, lift=self._try_mm(), floor=self._maybe(0.5, -1, 2))
            self._now_s += 2 * half_s + self._maybe(0.5, 0, 0.3)

    def try_to_swallow(self) -> None:
        """The larynx starts up, and sinks again."""
        start_s = self._now_s
        if self._rng.random() < 0.5:
            self._bob()
        phases = self._rng.uniform((0.25, 0, 0.25), (0.7, 0.15, 0.7))
        self._pulse(self._now_s, *phases, lift=self._try_mm(), pitch=self._maybe(0.4, -2, 4))
        seconds, self._now_s = self._now_s + phases.sum() - start_s, start_s
        self._took(seconds, "moving")

    def eat(self) -> None:
        rng, resident = self._rng, self._resident
        waits_s = rng.uniform(0, 1.2) if resident.fed else 0  # A carer waits for the mouth to open.
        reach = {"pitch": rng.uniform(-3, 5), "z": rng.uniform(0, 15) * (not resident.fed)}
        self._pulse(self._now_s, 0.8, 0.5 + waits_s, 0.7, spoon=1, **reach)
        self._pulse(self._now_s + 0.5 + waits_s, 0.35, 0.2, 0.3, jaw=rng.uniform(9, 28), lift=-rng.uniform(0, 5))
        self._took(1.6 + waits_s, "moving")
        self.work_the_mouth() if resident.puree else self.chew()
        self._now_s += rng.uniform(0, 0.6 + resident.hesitancy)
        self._swallow("eating")
        if rng.random() < 0.25:  # A second swallow clears what the first left.
            self._now_s += rng.uniform(0.1, 1.2)
            self._swallow("eating")

    def drink(self) -> None:
        """Most sips are held in the mouth until the cup is down."""
        rng, start_s = self._rng, self._now_s
        if rng.random() < (0.6 if self._resident.swallowing == "healthy" else 0.2):
            super().drink()
            return
        sip_s = rng.uniform(0.4, 1.4)
        self._pulse(start_s + 0.7, 0.3, sip_s, 0.3, pucker=rng.uniform(3, 8), jaw=rng.uniform(2, 7))
        self._pulse(start_s, 0.8, sip_s + 0.4, 0.8, cup=1, pitch=-rng.uniform(0, 14))
        self._took(sip_s + 2, "moving")
        self._now_s += rng.uniform(-0.4, 0.3 + 2 * self._resident.hesitancy) + 0.4
        self._swallow("drinking")

    def _held_between_gulps(self) -> float:
        return super()._held_between_gulps() * (self._resident.swallowing == "healthy")

    def work_the_mouth(self) -> None:
        """The tongue moves soft food about, and the jaw hardly moves."""
        rng, at_s = self._rng, self._now_s
        for _ in range(rng.integers(1, 5)):
            half_s = rng.uniform(0.25, 0.6)
            sizes = {"floor": rng.uniform(-2, 3), "lift": rng.uniform(-2, 3), "jaw": rng.uniform(0, 2)}
            self._pulse(at_s, half_s, 0, half_s, **sizes, pucker=rng.uniform(0, 3))
            at_s += 2 * half_s
        self._took(at_s - self._now_s, "moving")

    def _chewing_bout(self) -> tuple[int, float]:
        return int(self._rng.integers(4, 15)), self._rng.choice([-1, 1]) * self._rng.uniform(0.2, 1.3)

    def _talking_bout(self) -> tuple[float, float]:
        return self._rng.uniform(2, 8), self._rng.uniform(0.25, 1.2)

    def slow_nod(self) -> None:
        """As in dozing, or in looking down at the plate or up at a carer."""
        pitch = self._rng.uniform(-18, 16)
        phases = self._rng.uniform((0.7, 0, 0.5), (2, 1.5, 2))
        self._pulse(self._now_s, *phases, pitch=pitch, lift=-0.2 * pitch * self._rng.random())
        self._took(phases.sum(), "moving")

    def held_vowel(self) -> None:
        """Or a hum or a moan. The pitch of the voice holds the larynx up or down."""
        rng = self._rng
        phases = rng.uniform((0.2, 0.6, 0.2), (0.6, 2.2, 0.6))
        lift_mm = self._try_mm() if rng.random() < 0.6 else -rng.uniform(0, 6)
        self._pulse(self._now_s, *phases, jaw=rng.uniform(3, 18), pucker=self._maybe(0.4, 0, 8), lift=lift_mm)
        self._took(phases.sum(), "vowel_a")
