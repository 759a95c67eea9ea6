"""A limit on the rate of requests."""

import time


class TokenBucket:
    """Refills at `per_s`, and saves up to `burst`."""

    def __init__(self, per_s: float, burst: float) -> None:
        self._per_s, self._burst = per_s, burst
        self._left, self._counted_s = burst, time.monotonic()

    def wait_s(self) -> float:
        """Until one more may be spent."""
        now_s = time.monotonic()
        self._left = min(self._left + (now_s - self._counted_s) * self._per_s, self._burst)
        self._counted_s = now_s
        return max(1 - self._left, 0) / self._per_s

    def spend(self, amount: float = 1) -> None:
        self._left -= amount
