import weakref
from dataclasses import replace
from functools import partial

import numpy as np

from swallow_core.frames import Camera, Frame
from swallow_daemon.capture.frame_ring import FrameRing


def frame(number, lost=0):
    return Frame(np.full((2, 2), number, np.uint16), number, Camera(2, 2), lost)


def test_a_full_ring_drops_its_oldest_and_never_the_frame_in_use():
    ring = FrameRing(3)
    ring.put(frame(0))
    in_use = ring.get(0)
    for number in range(1, 9):
        ring.put(frame(number, lost=number == 4))
    assert (in_use.depth == 0).all()
    assert (ring.received, ring.dropped, ring.lost) == (9, 5, 1)
    ring.close()
    assert not ring.drained
    assert [ring.get(0).depth[0, 0] for _ in range(3)] == [6, 7, 8]
    assert (ring.get(60), ring.drained) == (None, True)


def test_a_backlogs_buffers_are_let_go_once_it_has_cleared():
    ring = FrameRing(60)
    for number in range(60):
        ring.put(frame(number))
    buffers = [weakref.ref(ring.get(0).depth) for _ in range(60)]
    assert sum(buffer() is not None for buffer in buffers) == 5


def test_a_frame_on_loan_is_not_copied_and_is_given_back_once_it_is_dropped_or_done_with():
    ring, given_back = FrameRing(2), []
    frames = [replace(frame(number), give_back=partial(given_back.append, number)) for number in range(3)]
    for one in frames:
        ring.put(one)
    assert ring.get(0).depth is frames[1].depth
    assert given_back == [0]
    ring.get(0)
    assert given_back == [0, 1]
