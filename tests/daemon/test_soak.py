"""A short run of benchmarks/soak.py, which takes any length."""

import numpy as np

from soak import leaks, soak


def test_nothing_grows_through_a_wrap_of_the_clock(stage):
    readings, totals = soak(stage, 1200, real_time=False)
    assert (totals["Camera faults"], totals["Frames dropped"]) == (1, 0)
    assert (totals["Messages stored"] > 100, len(readings) > 10) == (True, True)
    assert leaks(readings) == [], readings[:, 1:].tolist()


def test_a_slow_leak_would_show():
    assert leaks(np.linspace((300, 30, 9), (315, 30, 9), 20)) == ["Memory, MB"]
