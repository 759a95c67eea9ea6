from dataclasses import replace

import numpy as np
import pytest

from swallow_core.errors import UserError
from swallow_core.frames import Camera
from swallow_core.labels import protocol
from swallow_core.labels.tables import VOWELS, read_labels, write_labels
from swallow_simulator.meshes import refine, solid
from swallow_simulator.observer import key_presses
from swallow_simulator.scene import Scene, Simulation
from swallow_simulator.sensor import Optics, Sensor

SEEDS = range(800_000, 800_008)


def video(scene):
    return np.array([frame.depth.copy() for frame in Simulation(scene).frames()])


def test_a_seed_gives_one_video():
    scene = Scene(800_000, 0.3, conditions="paper")
    assert (video(scene) == video(scene)).all()
    assert (video(scene) != video(replace(scene, take=1))).mean() > 0.3


def plate(range_mm, noise_mm=0.0):
    sensor = Sensor(Optics(Camera(), 165, noise_mm, holes=0), np.random.default_rng(0))
    sensor.clear(np.array([[0, 0, 1 / 600]]))
    sensor.draw(solid((100, 100, 0.01), round_ends=0.1, round_sides=0.1), np.eye(3), np.array([0, 0, range_mm], float))
    return sensor.expose()


def test_the_camera_has_a_d435s_shadows_and_minimum_range():
    row = plate(300)[240]
    left_edge = np.flatnonzero(row == 300)[0]
    assert (row == 300).sum() == pytest.approx(385 * 100 / 300, abs=4)
    assert (row[:100] == 0).sum() == pytest.approx(385 * 50 / 600, abs=2)
    # The surfaces on both sides spread into the shadow by a pixel.
    assert (row[100:left_edge] == 0).sum() == pytest.approx(385 * 50 * (1 / 300 - 1 / 600) - 2, abs=2)
    assert not plate(160)[200:280, 280:360].any()


def test_noise_grows_with_the_square_of_the_range():
    depth = plate(300, noise_mm=1).astype(float)
    assert depth[190:290, 270:370].std() == pytest.approx(1, rel=0.25)
    assert depth[:150, 100:].std() == pytest.approx(4, rel=0.25)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_larynx_moves_the_skin_at_the_throat_by_millimetres(seed):
    simulation = Simulation(Scene(seed, 1, "rest", "paper"))
    frame, truth = simulation.render(0, simulation.new_sensor())
    simulation.motion.curves["lift"][0] += 25
    change = abs(simulation.render(0, simulation.new_sensor())[0].depth - frame.depth.astype(int))
    column, row, range_mm = truth.throat.round().astype(int)
    assert range_mm == pytest.approx(300, abs=25)
    assert 1 <= np.percentile(change[row - 30 : row + 30, column - 15 : column + 15], 90) < 15
    assert change[:, column + 110 :].max() == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_the_larynx_rises_far_in_labelled_swallows_and_nowhere_else(seed):
    simulation = Simulation(Scene(seed, 300))
    lift, swallowing = simulation.motion.curves["lift"], np.zeros(len(simulation.times_s), bool)
    for label in simulation.motion.labels:
        if label.is_swallow and label.end_s < 299:
            during = (simulation.times_s >= label.start_s) & (simulation.times_s <= label.end_s)
            assert lift[during].max() > 8
            swallowing |= during
    assert swallowing.any()
    assert lift[~swallowing][:-90].max() < 16


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("tasks", {"eating", "drinking", "breath", *VOWELS, "chewing", "moving"}),
        ("distractions", {"breath", *VOWELS, "chewing", "moving", "talking", "cough", "yawn"}),
        ("rest", set()),
    ],
)
def test_what_each_script_plays(script, names):
    assert {label.name for label in Simulation(Scene(800_000, 2000, script)).motion.labels} == names


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_labels_are_a_valid_table(tmp_path, seed):
    simulation = Simulation(Scene(seed, 20))
    assert sum(1 for _ in simulation.frames()) == 20 * simulation.camera.fps
    write_labels(tmp_path / "a.csv", simulation.labels())
    assert read_labels(tmp_path / "a.csv", 20) == simulation.labels() != []


def test_a_volunteer_follows_the_protocol_and_the_observer_errs():
    labels = Simulation(Scene(800_000, 12 * protocol.ROUND_S, "protocol", "paper")).motion.labels
    swallows = [label for label in labels if label.is_swallow]
    asked = [step.swallow for step in protocol.ROUND if step.swallow]
    assert [label.name for label in swallows] == asked * 12
    delays_s = [min(abs(press_s - label.start_s) for label in swallows) for press_s in key_presses(labels, 0)]
    assert 0.8 * len(swallows) < len(delays_s) < len(swallows)
    assert max(delays_s) > 1


def test_refining_leaves_no_cracks():
    egg = solid((100, 100, 100))
    _, welded = np.unique(egg.vertices.round(3) + 0, axis=0, return_inverse=True)
    vertices = np.unique(egg.vertices.round(3) + 0, axis=0)
    faces = welded[egg.faces].astype(np.int32)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    shapes, faces = refine(vertices[None], faces, vertices[:, 2] > 20, 5)
    edges = {(a, b) for face in faces for a, b in zip(face, np.roll(face, 1), strict=True)}
    assert all((b, a) in edges for a, b in edges)
    assert max(np.linalg.norm(shapes[0, a] - shapes[0, b]) for a, b in edges if shapes[0, [a, b], 2].min() > 40) <= 5


def test_a_mesh_that_is_no_head_is_refused(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    with pytest.raises(UserError, match="not a head"):
        Simulation(Scene(1, 1, scan=tmp_path / "a.obj"))


def test_the_larynx_of_a_scan_lies_on_its_neck(samples):
    for seed in range(800_000, 800_010):
        person = Simulation(Scene(seed, 1, scan=samples / "head-scan.obj")).person
        assert (person.head.chin - person.throat)[1:].min() > 25
