"""What stays still during a swallow: soft tissue, spine, skull and shoulders, as attenuation."""

import cv2
import numpy as np

from swallow_kernels.jit import F32
from swallow_simulator.meshes import ramp
from swallow_vfss.phantom.canvas import MM, ORIGIN, SHAPE, blank, ellipse, noise, paint, rounded, tube

_PITCH_MM = 18.0


def body(rng: np.random.Generator, jaw_mm: float, *, with_spine: bool) -> tuple[F32, F32]:
    """The attenuation, and the mask of the column of vertebral bodies from C2 to C7."""
    canvas, mask, bone = _soft_tissue(rng, jaw_mm), blank(), rng.uniform(0.08, 0.42)
    grain = 1 + np.float32(rng.uniform(0.05, 0.3)) * (noise(rng, SHAPE, 2.5) + noise(rng, SHAPE, 8))
    if with_spine:
        _spine(rng, canvas, mask, bone, grain)
    _skull(rng, canvas, bone, grain)
    _shoulders(rng, canvas, bone)
    _belongings(rng, canvas)
    if rng.random() < 0.15:
        _apron(rng, canvas, mask)
    return canvas, mask


def _soft_tissue(rng: np.random.Generator, jaw_mm: float) -> F32:
    front, back, jowl = rng.uniform(54, 78), -rng.uniform(52, 100), rng.uniform(-6, 18) + jaw_mm
    outline = [
        *[(100, -205), (112, -130), (132, -92), (116, -82), (120, -60), (112, -46), (122, -18 + jaw_mm + jowl / 3)],
        *[
            (85, -12 + jowl),
            (front, -4 + jowl),
            (front + 2, 25 + jaw_mm),
            (front - 6, 70),
            (front + 15, 110),
            (110, 200),
        ],
        *[(-150, 200), (back - 45, 90), (back, 30), (back + 4, -30), (back - 15, -70), (-120, -130), (-90, -205)],
    ]
    paint(inside := blank(), rounded(outline + rng.normal(0, 2.5, (len(outline), 2))), 1)
    depth_mm = cv2.distanceTransform((inside > 0.5).astype(np.uint8), cv2.DIST_L2, 5) * MM
    thickness = np.sqrt(1 - np.square(1 - np.minimum(depth_mm / rng.uniform(35, 70), 1)))
    # The head is wider than the neck, and the muscles around the spine are thicker than the throat.
    down_mm, across_mm = (np.indices(SHAPE) - ORIGIN[::-1, None, None]) * MM
    thickness *= 1 + rng.uniform(0, 0.5) * ramp(down_mm, 10, -90) - rng.uniform(0, 0.4) * ramp(across_mm, 0, 50)
    return np.asarray(thickness * rng.uniform(0.7, 1.6) * (1 + 0.04 * noise(rng, SHAPE, 30)), np.float32)


def _spine(rng: np.random.Generator, canvas: F32, mask: F32, bone: float, grain: F32) -> None:
    half, rim, worn = rng.uniform(7.5, 10.5), bone * rng.uniform(0.15, 1.1), rng.random() ** 2
    slope, pillars, canal = rng.uniform(0, 0.3), rng.uniform(0.5, 1.3), rng.uniform(13, 19)
    blade, facets, discs = rng.uniform(0.8, 1.8), rng.uniform(0, 1), rng.uniform(0, 0.7)
    front, back = [], []
    for level in range(-2, 9):  # From C2, into the chest.
        y, width = level * _PITCH_MM + rng.normal(0, 0.5), half * (1 + 0.025 * level) + rng.normal(0, 0.3)
        disc, spur = rng.uniform(4, 6) * (1 - 0.8 * worn * rng.random()), worn * rng.uniform(0, 4, 2)
        low, waist = (_PITCH_MM - disc) / 2, rng.uniform(0.3, 1.6)
        corners = [(-width, -low), (0, 0.6 - low), (width + spur[0], 0.8 - low), (width - waist, 0)]
        corners += [(width + spur[1], low + 0.8), (0, low - waist), (-width, low), (waist / 2 - width, 0)]
        if level == -2:  # The dens.
            corners[:3] = [(1 - width, -low - 2), (-5, -low - 17), (3, -low - 18), (width - 2, -low - 2)]
        shape = np.repeat(np.array(corners), 2, axis=0)
        shape[:, 1] += y + slope * shape[:, 0]
        paint(canvas, rounded(shape, 1), bone * rng.uniform(0.85, 1.15), rim=rim, grain=grain)
        x = -width
        for offset in (0, rng.uniform(0, 4)):  # The joints of both sides, seldom quite in line.
            pillar = np.array([(x + 2, y - 9), (x - 11, y + 1), (x - 13, y + 16), (x + 1, y + 6)]) - offset
            paint(canvas, rounded(np.repeat(pillar, 2, axis=0), 1), bone * pillars / 2.5, rim=rim / 2, grain=grain)
        gap = np.array([(x + 1, y + 5), (x - 12, y + 14)]) + rng.normal(0, 1.5, (2, 2))
        paint(canvas, tube(gap, rng.uniform(0.6, 1.3)), -bone * facets, rim=rim * facets / 2)
        lamina = [(x - 8, y - 3), (x - canal - 3, y - 2), (x - canal - 3, y + 11), (x - 8, y + 10)]
        paint(canvas, rounded(lamina), bone * rng.uniform(0, 0.6), grain=grain)
        arc = np.array([(-width + 1, y - 9), (-width + 1, y), (-1, y + 3), (2, y - 4)]) + rng.normal(0, 1.5, (4, 2))
        paint(canvas, tube(rounded(arc, closed=False), 1), bone * rng.uniform(0, 0.7))
        length = rng.uniform(12, 22) + 12 * (level == -2 or level >= 3)
        path = np.linspace((x - canal, y + 4), (x - canal - length, y + 4 + length * rng.uniform(-0.1, 0.6)), 5)
        radii = np.array([blade, blade, 0.8, 0.7, 0.4]) * (rng.uniform(5, 8) if level == -2 else rng.uniform(3, 4.5))
        paint(canvas, rounded(tube(path, radii)), bone * rng.uniform(0.5, 0.9), rim=rim * 0.7, grain=grain)
        paint(canvas, ellipse(rng.normal(-3, 1.5), y - 3, 4, 3), bone * rng.uniform(0, 0.4), blur_mm=1)
        if level <= 3:
            ends = (y - low - 3 * (level == -2), y + low)
            front += [(width, end + slope * width) for end in ends]
            back += [(-width, end - slope * width) for end in ends]
    paint(mask, front + back[::-1], 1, blur_mm=0.3)
    paint(canvas, front + back[::-1], bone * discs, blur_mm=1)
    # C1 is a ring without a body.
    paint(canvas, ellipse(half + 1, -55, 3.5, 5.5), bone, rim=rim)
    paint(canvas, tube(np.linspace((-half, -54), (-half - 30, -52), 4), [4, 2.5, 3, 4.5]), bone * 0.8, rim=rim)
    if rng.random() < 0.1:  # A plate and screws from surgery.
        top, levels = rng.integers(-1, 2) * _PITCH_MM, rng.integers(1, 3)
        paint(canvas, tube([(half + 1, top - 3), (half + 1, top + levels * _PITCH_MM + 3)], 1.2), 1.5)
        for y in top + np.arange(levels + 1) * _PITCH_MM:
            paint(canvas, tube([(half, y), (-3, y - 2)], 1.6), 1.2)


def _skull(rng: np.random.Generator, canvas: F32, bone: float, grain: F32) -> None:
    base = [(-100, -205), (-112, -130), (-85, -85), (-40, -68), (0, -72), (25, -95), (70, -125), (95, -205)]
    paint(
        canvas,
        rounded(base + rng.normal(0, 3, (8, 2))),
        bone * rng.uniform(1, 2.5),
        blur_mm=1.2,
        rim=2 * bone,
        grain=grain,
    )
    paint(canvas, ellipse(rng.normal(-8, 4), rng.normal(-80, 4), 17, 13), 1.5 * bone, blur_mm=2, grain=grain**2)
    paint(canvas, tube([(42, -78), (70, -80), (104, -77)], 1.5), 1.5 * bone)
    paint(canvas, ellipse(75, -100, 20, 15), -0.15, blur_mm=2, rim=0.3)
    paint(canvas, rounded([(48, -80), (106, -80), (112, -62), (52, -62)]), bone * rng.uniform(0, 2), grain=grain)
    paint(canvas, ellipse(rng.normal(-30, 6), rng.normal(-84, 4), 24, 16), bone * rng.uniform(0, 1), grain=grain**3)
    # The skull's base and the face are a tangle of thin plates.
    for _ in range(rng.integers(0, 60)):
        path = rng.uniform((-90, -150), (105, -68)) + rng.normal(0, rng.uniform(3, 11), (4, 2)).cumsum(axis=0)
        plate = tube(rounded(path, closed=False), rng.uniform(0.4, 2))
        paint(canvas, plate, bone * rng.normal(0.5, 0.8), blur_mm=rng.uniform(0.4, 1.5))


def _shoulders(rng: np.random.Generator, canvas: F32, bone: float) -> None:
    top = rng.uniform(50, 110)
    for _ in range(2):
        x, y = rng.normal(-20, 20), top + rng.uniform(0, 20)
        paint(canvas, ellipse(x, y + 90, rng.uniform(70, 120), 90), rng.uniform(0.15, 0.7), blur_mm=rng.uniform(2, 9))
        paint(canvas, tube([(x - 30, y + 12), (x + 20, y + 18), (x + 70, y + 40)], 5), bone, rim=bone / 2)
        paint(canvas, ellipse(x + rng.normal(0, 15), y + 48, 23, 23), bone, blur_mm=1, rim=bone)


def _apron(rng: np.random.Generator, canvas: F32, mask: F32) -> None:
    """Of lead, over the shoulders. It hides the lowest vertebrae."""
    paint(lead := blank(), ellipse(rng.normal(-70, 20), rng.uniform(100, 135), rng.uniform(90, 130), 70), 1)
    canvas += 4 * lead
    mask *= lead < 0.5


def _belongings(rng: np.random.Generator, canvas: F32) -> None:
    """A coin for scale, an earring, streaks that look like contrast, a chair's frame, and a feeding tube."""
    if rng.random() < 0.3:
        paint(canvas, ellipse(int(rng.choice([-45, 88])), rng.uniform(-30, 0), rng.uniform(4, 10), 10), 2)
    if rng.random() < 0.15:
        paint(canvas, ellipse(rng.normal(0, 6), rng.normal(-62, 5), 3, 5), 0.5, rim=2)
    for _ in range(rng.poisson(0.5)):  # Calcified vessels, clips and stitches, which may lie over the airway.
        path = rng.uniform((22, -10), (48, 30)) + rng.normal((1, 7), 3, (4, 2)).cumsum(axis=0)
        paint(canvas, tube(rounded(path, closed=False), rng.uniform(0.7, 2)), rng.uniform(0.15, 0.9))
    for _ in range(rng.poisson(0.6)):
        ends = [(-rng.uniform(70, 140), -210), (-rng.uniform(70, 140), 170)]
        paint(canvas, tube(ends, rng.uniform(2, 14)), rng.uniform(0.1, 1), rim=rng.uniform(0, 0.4))
    if rng.random() < 0.12:
        path = rounded([(125, -88), (50, -88), (20, -70), (15, -10), (14, 50), (13, 170)], closed=False)
        paint(canvas, tube(path, 1.3), rng.uniform(0.1, 0.5), rim=0.2)
