from collections import Counter

import numpy as np
import pytest

from swallow_core.errors import UserError
from swallow_simulator.scene import Scene, Simulation


def swallows(scene):
    motion = Simulation(scene).motion
    whole = [label for label in motion.labels if label.is_swallow and label.end_s < scene.seconds - 1]
    return np.array([(motion.rise_in(label).rise_mm, label.end_s - label.start_s) for label in whole])


@pytest.mark.parametrize(
    ("swallowing", "rise_mm", "length_s"),
    [("impaired", (9, 16), (1.3, 2.6)), ("frail", (9, 16), (2, 4)), ("faint", (7, 9), (1.3, 4.5))],
)
def test_each_group_keeps_to_its_rise_and_length(swallowing, rise_mm, length_s):
    scenes = [Scene(seed, 120, conditions="home", swallowing=swallowing) for seed in range(800_000, 800_012)]
    rises_mm, lengths_s = np.concatenate([swallows(scene) for scene in scenes]).T
    assert length_s[0] - 0.01 < lengths_s.min() < lengths_s.max() < length_s[1] + 0.01
    # Breathing moves the larynx too.
    assert rise_mm[0] - 1.5 < np.percentile(rises_mm, 10) < np.percentile(rises_mm, 90) < rise_mm[1] + 1.5


def test_a_decline_changes_the_rise_and_not_the_person():
    before, after = (Scene(800_003, 200, conditions="home", swallowing="mild", rise_share=share) for share in (1, 0.7))
    assert np.median(swallows(after)[:, 0]) / np.median(swallows(before)[:, 0]) == pytest.approx(0.7, abs=0.04)
    assert Simulation(before).groups() == Simulation(after).groups()


def test_a_home_has_every_posture_side_and_dress_and_most_throats_show():
    groups, shown = Counter(), []
    for seed in range(800_000, 800_120):
        simulation = Simulation(Scene(seed, 1, "rest", "home"))
        groups.update(simulation.groups())
        shown.append(simulation.render(0, simulation.new_sensor())[1].out_of_view is None)
    wanted = [f"posture: {name}" for name in ("upright", "stooped", "chin tucked", "head turned", "in bed")]
    wanted += [f"person: {name}" for name in ("open collar", "hood", "roll neck", "cardigan", "necklace", "long hair")]
    wanted += ["person: bib", "person: pureed food", "person: fed by a carer", "camera: 50 to 70 degrees aside"]
    assert min(groups[name] for name in wanted) >= 3
    assert 0.85 < np.mean(shown) < 1


def test_impairment_is_refused_outside_a_home():
    with pytest.raises(UserError, match="Set conditions to home"):
        Scene(1, swallowing="frail")
