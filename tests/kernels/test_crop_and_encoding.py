"""Each kernel against plain NumPy."""

import warnings

import numpy as np
import pytest

from swallow_kernels import crop_depth, moving_relief, resample, shrink, silhouette_moments, thumbnail


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture(autouse=True)
def _means_of_nothing():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


def picture(rng):
    return rng.choice(np.array([0, 1, 300, 600, 601], np.uint16), (37, 53)), rng.integers(0, 2, (37, 53), np.uint8)


def test_moments(rng):
    depth, measured = picture(rng)
    rows, columns = np.nonzero((depth > 0) & (depth <= 600))
    assert silhouette_moments(depth, measured, 600) == (len(rows), columns.sum(), rows.sum(), measured.sum())


@pytest.mark.parametrize("step", [1, 0.6, 1.7])
@pytest.mark.parametrize("corner", [-70, -9, 5, 40, 70])
def test_crop_cuts_the_background_and_pads_at_the_edge(rng, step, corner):
    depth, measured = picture(rng)
    rows, columns = (np.floor(start + step * np.arange(24)).astype(np.int32) for start in (corner // 2, corner))
    near = np.pad(np.where(depth <= 600, depth, 0), 120)[np.ix_(rows + 120, columns + 120)]
    seen = np.pad(measured, 120)[np.ix_(rows + 120, columns + 120)] * (near > 0)
    out_mm, out_seen = np.ones((24, 24), np.float32), np.ones((24, 24), np.uint8)
    assert crop_depth(depth, measured, rows, columns, 600, 0.5, out_mm, out_seen) == seen.sum()
    np.testing.assert_array_equal(out_mm, near * 0.5)
    np.testing.assert_array_equal(out_seen, seen)


def test_thumbnail_keeps_the_nearest_surface():
    depth = np.array([[300, 310, 0, 0], [900, 0, 0, 0]], np.uint16)
    out = np.empty((1, 3), np.float32)
    thumbnail(depth, np.arange(2, dtype=np.int32), np.arange(6, dtype=np.int32), 2.0, out)
    assert out.tolist() == [[610, 0, -1]]


def test_shrinking(rng):
    crop, seen = rng.uniform(280, 320, (32, 32)).astype(np.float32), (rng.random((32, 32)) < 0.6).astype(np.uint8)
    means = np.nanmean(np.where(seen, crop, np.nan).reshape(16, 2, 16, 2), axis=(1, 3))
    out = np.empty((16, 16), np.float32)
    shrink(crop, seen, out)
    np.testing.assert_allclose(
        out, np.where(seen.reshape(16, 2, 16, 2).sum(axis=(1, 3)) >= 2, means, np.nan), atol=1e-3
    )


def relief(rng, size, lift_mm, sway_mm):
    """A wrinkled neck under a chin, 150 mm across, whose 2 mm larynx rises in the middle frames."""
    window = np.empty((8, size, size), np.float32)
    sway = np.cumsum(rng.normal(0, sway_mm, (8, 3)), axis=0)
    for frame, (right, down, away), lift in zip(window, sway - sway[4], [0, 0, 0.5, 1, 1, 0.5, 0, 0], strict=True):
        y, x = (np.mgrid[:size, :size] + 0.5) * 150 / size - 75 - np.array([down, right])[:, None, None]
        larynx = 2 * np.exp(-(x**2 + (y - 12 + lift * lift_mm) ** 2) / (2 * 12**2))
        depth = 300 + away + x**2 / 120 - 12 * (1 - np.tanh((y + 45) / 12)) + np.sin(y / 5 + x / 9) - larynx
        frame[:] = np.where(abs(x) < 60, depth, np.nan)
    moving_relief(window, 0.5 / size, size // 4, 1.2)
    return window


@pytest.mark.parametrize("size", [32, 56, 112])
def test_relief_shows_the_larynx_and_not_a_sway_of_several_times_its_height(rng, size):
    still, swaying, both = relief(rng, size, 24, 0), relief(rng, size, 0, 2.5), relief(rng, size, 24, 2.5)
    assert still[4, size * 42 // 100, size // 2] < -0.4 < 0.4 < still[4, size * 58 // 100, size // 2]
    assert swaying.std() < 0.35 * still.std()
    assert np.corrcoef(still.ravel(), both.ravel())[0, 1] > 0.9
    assert not both[:, :, :2].any()


@pytest.mark.parametrize("depth_mm", [np.nan, 300])
def test_relief_of_nothing_and_of_a_wall_is_zero(depth_mm):
    window = np.full((8, 16, 16), depth_mm, np.float32)
    moving_relief(window, 0.01, 4, 1.2)
    assert not window.any()


def test_a_whole_shift_is_exact_and_spreads_no_hole(rng):
    image, out = rng.random((9, 9), np.float32), np.empty((9, 9), np.float32)
    image[4, 4] = np.nan
    resample(image, 2.0, -1.0, 1.0, -5.0, out)
    np.testing.assert_array_equal(out, np.pad(image, 2, constant_values=-5)[4:13, 1:10])


def test_resampling_a_plane_gives_that_plane():
    y, x = np.mgrid[:9, :9].astype(np.float32)
    out = np.empty((9, 9), np.float32)
    resample(3 * y + x, 0.25, 1.5, 0.7, np.nan, out)
    np.testing.assert_allclose(out, 3 * (0.25 + 0.7 * y) + 1.5 + 0.7 * x, atol=1e-4)


def test_one_stray_frame_leaves_the_others_clean_when_relief_is_from_the_median():
    window = np.full((7, 40, 40), 300, np.float32)
    window[0, 15:25, 15:25] -= 5
    window[6, :5] = np.nan
    from_mean = window.copy()
    moving_relief(window, 0.01, 9, 1.0, True)
    moving_relief(from_mean, 0.01, 9, 1.0)
    assert np.abs(window[1:]).max() < 0.01 < 0.3 < np.abs(from_mean[1:]).max()
    assert window[0, 20, 20] < -0.9
