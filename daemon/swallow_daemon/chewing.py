"""Counting chews: the model says when someone chews and how fast. If it gives no rate, the rhythm in its input does."""

import numpy as np

from swallow_core.detection.events import Scores
from swallow_core.preprocessing.windows import offsets_s
from swallow_core.settings import Window
from swallow_kernels.jit import F32

_RATES_HZ = np.arange(0.8, 2.35, 0.05)  # Nine in ten people chew at 0.94 to 2.17 Hz.
_CHEWING = 0.5


class ChewCounter:
    def __init__(self, window: Window) -> None:
        phases = 2 * np.pi * _RATES_HZ[:, None] * offsets_s(window)
        waves = np.stack([np.sin(phases), np.cos(phases)], axis=-1)
        self._waves = np.linalg.qr(waves - waves.mean(axis=1, keepdims=True)).Q
        self._hop_s, self._part = window.hop_s, 0.5

    def step(self, scores: Scores, inputs: F32) -> bool:
        """Whether this window completes a chew."""
        if scores.classes.get("chewing", 0) < _CHEWING:
            return False
        whole, self._part = divmod(self._part + (scores.chew_hz or self._rhythm_hz(inputs)) * self._hop_s, 1)
        return bool(whole)

    def _rhythm_hz(self, inputs: F32) -> float:
        """The rate whose waves hold most of the picture's movement."""
        frames = inputs.reshape(inputs.shape[2], -1)[-self._waves.shape[1] :]
        power = np.einsum("rtw,tu,ruw->r", self._waves, np.einsum("tp,up->tu", frames, frames), self._waves)
        return float(_RATES_HZ[power.argmax()])
