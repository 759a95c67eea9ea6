"""Draw docs/simulator.png: raw frames of eight scenes, each as a prop or the larynx is at its highest."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from swallow_simulator.scene import Scene, Simulation

figure = Figure((12, 4.8), layout="constrained")
for seed, (axes, part) in enumerate(zip(figure.subplots(2, 4).flat, ["lift", "cup", "spoon", "hand"] * 2, strict=True)):
    simulation = Simulation(Scene(seed + 16, 120, conditions="home" if seed else "paper"))
    frame, _ = simulation.render(int(simulation.motion.curves[part].argmax()), simulation.new_sensor())
    depth_mm = frame.depth * frame.camera.unit_mm
    down, right = np.gradient(depth_mm, 600 / frame.camera.focal_px)
    light = (1 + 0.6 * down + 0.3 * right) / np.sqrt(1 + down**2 + right**2) * np.where(depth_mm > 700, 0.3, 1)
    axes.imshow(np.where(depth_mm > 0, light, np.nan), cmap="gray", vmin=-0.2, vmax=1.3)
    title = f"{simulation.distance_mm / 10:.0f} cm, {simulation.below_deg:.0f}° below"
    title += f", {abs(simulation.aside_deg):.0f}° aside"
    axes.set(title=title, xticks=[], yticks=[], facecolor="#602020")
figure.suptitle("Simulated depth frames. Red is no reading.")
figure.savefig(Path(__file__).parents[1] / "docs/simulator.png", dpi=80)
