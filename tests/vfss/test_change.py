"""The reader sees what has changed: still anatomy is no finding, and faint, slow or early contrast is."""

from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from films import MovingFilm
from helpers import swallow_vfss
from swallow_vfss.model import Model
from swallow_vfss.phantom.study import Phantom
from swallow_vfss.reader import Reader
from swallow_vfss.regions import scoring
from swallow_vfss.regions.change import Layers
from swallow_vfss.regions.following import frames_a_score
from swallow_vfss.regions.region import Region
from swallow_vfss.spine import Roi

RELEASED = Path(__file__).with_name("model_of_0.1.0")


@pytest.fixture(scope="module")
def reader():
    return Reader(Model.load(), "auto")


def test_real_films_with_noise_and_movement_have_a_spine_and_no_peak(samples, reader):
    films = sorted(samples.glob("spines/*.png"))
    calls = [reader.read(MovingFilm(path, seed, seconds=2)).call for seed, path in enumerate(films)]
    assert (len(calls), calls.count("positive")) == (12, 0)
    assert calls.count("negative") >= 11


@pytest.mark.parametrize("seed", range(800_001, 800_009, 2))
def test_contrast_in_the_airway_is_a_peak_only_if_it_came_during_the_study(reader, seed, tmp_path):
    phantom = Phantom(seed)
    (peak, *_) = reader.read(phantom).peaks
    Image.fromarray(phantom.frame(peak.frame)).save(tmp_path / "still.png")
    assert reader.read(MovingFilm(tmp_path / "still.png", seed, seconds=2)).call == "negative"


@pytest.mark.parametrize("seed", range(800_011, 800_017, 2))
@pytest.mark.parametrize(
    "hardship",
    [{"_stream": 0.3}, {"_flow_mm_s": 10, "_stays_s": np.inf}, {"_start_s": -0.45, "_enters_s": 0.3}],
    ids=["faint", "slow", "starting in mid-bolus"],
)
def test_contrast_that_is_hard_to_see_is_found(reader, seed, hardship):
    phantom = Phantom(seed)
    assert hardship.keys() <= vars(phantom._swallowing).keys()
    vars(phantom._swallowing).update(hardship)
    assert reader.read(phantom).call == "positive"


def test_a_model_of_the_first_release_keeps_its_pass_and_its_scores_and_can_be_trained_on(tmp_path):
    """The figures are those that 0.1.0 gave for these frames."""
    reading = Reader(Model.load(RELEASED), "openvino").read(Phantom(800_003))
    assert (reading.verdict, [(peak.first_frame, peak.last_frame) for peak in reading.peaks]) == (
        "positive",
        [(53, 140)],
    )
    assert sum(filter(None, reading.scores)) == pytest.approx(87.04, abs=0.1)
    quick = "--test-share", 0, "--epochs", 1, "--steps", 1, "--batch", 4
    swallow_vfss("train", "phantom:800000-800003", "--from", RELEASED, "--out", tmp_path / "m", *quick)
    assert Model.load(tmp_path / "m").card.settings == Model.load(RELEASED).card.settings


@pytest.mark.parametrize("fps", [7.5, 12, 15, 25, 30, 60])
def test_frames_that_are_not_scored_hide_no_peak(fps, monkeypatch):
    """The network's answers are scripted, and each frame's picture says which frame it is."""
    settings, rng, every = Model.load().card.settings, np.random.default_rng(0), frames_a_score(fps)
    truth = np.repeat(rng.choice([-9.0, -1.0, 3.0], 600, p=[0.8, 0.1, 0.1]), every)
    regions = [Region(index, None, Roi(0, 0, 1), repeated=index % every > 0) for index in range(len(truth))]
    asked = []
    monkeypatch.setattr(Layers, "of", lambda self, region: np.array([[[region.index]]]))
    monkeypatch.setattr(scoring, "as_input", np.ravel)

    given = list(scoring.scored(regions, fps, lambda index: asked.append(index) or truth[index], settings))

    assert [region.index for region, _ in given] == list(range(len(truth)))
    length = round(settings.peak_s * fps)
    true_windows, given_windows = (sliding_window_view(one, length) for one in (truth, [odds for _, odds in given]))
    peaks = true_windows.min(axis=1) > 0
    assert given_windows[peaks].min() == 3
    assert (len(asked) < 0.8 * 600) == (fps > 7.5)
