"""Draw docs/placement.png: where the camera goes, beside a simulated person."""

from pathlib import Path

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle, Wedge

from swallow_simulator.meshes import rotation
from swallow_simulator.person import SHAPES, Person

person = Person(3, hard=False)
body = person.pose(np.zeros(len(SHAPES), np.float32), 0.0, 0.0, np.eye(3, dtype=np.float32))
faces = body.faces[(body.vertices - person.throat)[body.faces, 1].min(axis=1) > -115]  # Head and shoulders.
FROM_THE_SIDE = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])
FROM_ABOVE = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])


def draw_person(axes, view):
    """In centimetres, with the throat at the origin."""
    corners = ((body.vertices - person.throat) @ view.T / 10)[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = abs(normals @ [0.4, 0.4, 0.82]) / np.linalg.norm(normals, axis=1).clip(1e-9)
    order = corners[..., 2].mean(axis=1).argsort()
    greys = np.repeat((0.45 + 0.45 * light[order, None]).clip(0, 1), 3, axis=1)
    axes.add_collection(PolyCollection(corners[order, :, :2], facecolors=greys, edgecolors=greys, linewidths=0.3))


def draw_camera(axes, angle_deg, allowed_deg, words):
    axes.add_patch(Wedge((0, 0), 40, *allowed_deg, width=18, color="#d5f0df", zorder=0))
    place = 30 * np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])
    axes.annotate("", (0, 0), place, arrowprops={"arrowstyle": "->", "color": "#0b5394", "linewidth": 1.5})
    axes.add_patch(Rectangle(place - (1.5, 2.5), 3, 5, angle=angle_deg, rotation_point="center", color="#0b5394"))
    axes.annotate(words, (place[0] + 3.5, place[1] - 1), color="#0b5394", va="center")


figure = Figure((12, 4.6), layout="constrained")
side, above, bed = figure.subplots(1, 3)
draw_person(side, FROM_THE_SIDE)
draw_camera(side, -30, (-60, 0), "30 cm away,\nlooking up")
draw_person(above, FROM_ABOVE)
draw_camera(above, -45, (-70, 70), "To one side\nof the plate")
above.add_patch(Circle((34, 2), 10, facecolor="white", edgecolor="grey"))
above.text(34, 2, "Plate", ha="center", va="center")
draw_person(bed, FROM_THE_SIDE @ rotation(pitch=-40))
draw_camera(bed, 10, (-20, 40), "On an arm, or\nthe bed table")
titles = "At a table, from the side", "At a table, from above", "Propped up in bed"
for axes, title in zip((side, above, bed), titles, strict=True):
    axes.set(title=title, xlim=(-30, 55), ylim=(-42, 42), aspect="equal")
    axes.axis("off")
figure.suptitle("Where the camera goes. Anywhere green will do. The person is simulated.")
figure.savefig(Path(__file__).parents[1] / "docs/placement.png", dpi=80)
