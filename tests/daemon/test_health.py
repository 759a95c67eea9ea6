"""`watching` is a promise. benchmarks/health.py is the whole sweep."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import bad_streams as bad
from helpers import swallowd
from swallow_core.frames import Camera, Frame
from swallow_core.recordings.mcap_file import RecordingWriter
from swallow_daemon.capture.live import Paced
from swallow_daemon.home_link.viewfinder import Snapshot
from swallow_export.pipeline.delivery import TOO_FEW, Delivery

SEED = 800_020


@pytest.fixture(scope="module")
def person():
    simulation = bad.swallowing(SEED, 24)
    frames = bad.kept(bad.subsampled(simulation.frames(), 2))
    return frames, simulation.labels()


def blanked(frames):
    return (replace(frame, depth=frame.depth * (index % 15 < 5)) for index, frame in enumerate(frames))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda frames: bad.in_bursts(frames, 5, 10), "Too few frames"),
        (lambda frames: bad.in_bursts(frames, 1, 29), "Too few frames"),
        (lambda frames: bad.in_bursts(frames, 15, 18), "Too few frames"),
        (lambda frames: bad.randomly_lost(frames, 0.8), "Too few frames"),
        (blanked, "Too few frames"),
        (lambda frames: bad.at_a_lower_rate(frames, 6), "frame rate"),
        *((lambda frames, length=length: bad.stale_loop(frames, length, 90), "stale") for length in (1, 2, 16, 60)),
        (lambda frames: bad.subsampled(frames, 4), "resolution"),
        (lambda frames: bad.in_units_of(frames, 10), "depth unit"),
        (lambda frames: bad.with_white_noise(frames, 8), "noise"),
    ],
)
def test_a_stream_that_stays_bad_stays_a_fault_with_its_cause_and_gives_no_events(engine, person, spoil, words):
    watched = bad.Watched(engine, spoil(person[0]))
    since_s, state, detail = watched.changes[-1]
    assert (state, words in detail, since_s < 4.5) == ("camera_fault", True, True), watched.changes
    assert [found for found in watched.found if found.middle_s > since_s] == []


@pytest.mark.parametrize("noise_mm", [3, 4, 8])
def test_stereo_noise_that_hides_swallows_is_named(engine, noise_mm):
    watched = bad.Watched(engine, bad.swallowing(SEED, 8, noise_mm=noise_mm).frames())
    assert ("noise" in watched.changes[-1][2], watched.seconds("watching")) == (True, 0)


def test_a_throat_that_is_too_far_for_the_resolution_is_named(engine):
    for distance_mm, state in ((300, "watching"), (500, "camera_fault")):
        frames = bad.subsampled(bad.swallowing(SEED, 2, distance_mm=distance_mm).frames(), 4)
        assert bad.Watched(engine, frames).changes[-1][1] == state


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frames: frames,
        lambda frames: bad.at_a_lower_rate(frames, 3),
        lambda frames: bad.randomly_lost(frames, 0.3),
        lambda frames: frames[:20] + frames[32:],
        lambda frames: (replace(frame, depth=frames[index // 2 * 2].depth) for index, frame in enumerate(frames)),
        lambda frames: bad.in_units_of(frames, 2),
    ],
)
def test_a_stream_that_is_good_enough_stays_watching_and_gives_every_swallow(engine, person, spoil):
    watched = bad.Watched(engine, spoil(person[0]))
    assert [state for _, state, _ in watched.changes] == ["starting", "watching"]
    assert watched.score(person[1], watched.throughout) == (sum(label.is_swallow for label in person[1]), 0, 0)


@pytest.mark.parametrize(("distance_mm", "seed"), [(220, 800_021), (350, 800_022), (500, 800_023), (500, 800_024)])
def test_a_healthy_d435_stays_watching(engine, distance_mm, seed):
    watched = bad.Watched(engine, bad.swallowing(seed, 12, distance_mm=distance_mm, noise_mm=1).frames())
    assert [state for _, state, _ in watched.changes] == ["starting", "watching"]


def test_a_single_gap_is_only_a_short_gap_and_so_are_two_far_apart(engine, person):
    frames = person[0]
    watched = bad.Watched(engine, frames[:100] + frames[118:300] + frames[318:])
    assert [state for _, state, _ in watched.changes][1:] == ["watching", "camera_fault"] * 2 + ["watching"]
    assert watched.changes[2][0] == pytest.approx(frames[99].time_s)
    assert watched.seconds("camera_fault") == pytest.approx(2 * (19 / 30 + 0.6), abs=0.1)


@pytest.mark.parametrize(
    "spoil",
    [lambda f: bad.in_bursts(f, 5, 10), lambda f: bad.in_bursts(f, 1, 29), lambda f: bad.with_white_noise(f, 4)],
)
def test_it_leaves_watching_soon_after_trouble_starts_and_comes_back_once_it_is_over(engine, person, spoil):
    frames = person[0]
    watched = bad.Watched(engine, itertools.chain(frames[:150], spoil(frames[150:450]), frames[450:]))
    assert {watched.at(time_s)[0] for time_s in np.arange(7.5, 15, 0.1)} == {"camera_fault"}
    assert {watched.at(time_s)[0] for time_s in (4.9, 19.5, 23)} == {"watching"}


def test_a_short_recording_in_a_loop_is_neither_stale_nor_a_run_of_gaps(engine, person, monkeypatch):
    class Short:
        input, simulated_person = "recording", None

        def frames(self):
            yield from person[0][:60]

    source = Paced(Short(), loop=True)
    monkeypatch.setattr(source._stopped, "wait", lambda seconds: False)
    watched = bad.Watched(engine, itertools.islice(source.frames(), 300))
    assert [detail for _, _, detail in watched.changes if detail] == ["Frames are missing."] * 4


def test_analyze_names_the_cause_and_claims_nothing(person, tmp_path):
    frames = list(bad.in_units_of(person[0][:60], 10))
    with RecordingWriter(tmp_path / "a.mcap", frames[0].camera) as writer:
        for frame in frames:
            writer.write(frame)
    *_, cause, verdict = swallowd("analyze", tmp_path / "a.mcap").stdout.splitlines()
    assert ("could not be watched. The depth unit" in cause, "nothing is known" in verdict) == (True, True)


@pytest.mark.parametrize("seed", range(800_000, 800_008))
def test_aim_does_not_blame_the_distance_for_a_hand_and_is_green_only_when_good(engine, seed):
    simulation, pipeline = bad.swallowing(seed, 2), engine.pipeline()
    simulation.motion.curves["hand"][15:] = 1
    for frame in simulation.frames():
        pipeline.step(frame)
    box, sighting = pipeline.preprocessor.ring.crops[-1].box, pipeline.preprocessor.sighting
    assert "further away" not in Snapshot(frame, box, sighting, pipeline.view).advice[1]
    too_far, good = (Snapshot(frame, box, replace(sighting, x=0, y=0, range_mm=mm), "watching") for mm in (550, 300))
    assert (too_far.advice[0], good.advice[0], too_far.jpeg == good.jpeg) == (False, True, False)


@pytest.mark.parametrize(("come", "lost", "problem"), [(8, 7, TOO_FEW), (6, 9, TOO_FEW), (14, 1, None), (1, 2, None)])
@pytest.mark.parametrize("shortest_gap_s", [0, 0.05])
def test_frames_that_the_camera_leaves_out_hide_no_loss(come, lost, problem, shortest_gap_s):
    delivery, rng = Delivery(), np.random.default_rng(0)
    kept_s, skipped_s = -1, []
    for time_s in (index / 30 for index in range(240) if index % (come + lost) < come):
        if time_s - kept_s < shortest_gap_s:
            skipped_s.append(time_s)
            continue
        frame = Frame(rng.integers(1, 999, (48, 64), np.uint16), time_s, Camera(64, 48), skipped=len(skipped_s))
        delivery.admit(replace(frame, since_skipped_s=time_s - skipped_s[-1] if skipped_s else 0))
        kept_s, skipped_s = time_s, []
    assert delivery.problem == problem
