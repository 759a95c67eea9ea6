"""Opening the source that a configuration names."""

from pathlib import Path

from swallow_core.recordings import open_recording
from swallow_daemon.capture.camera import RealSense
from swallow_daemon.capture.live import LiveSource, Paced
from swallow_daemon.config import SourceConfig
from swallow_simulator.scene import Scene, Simulation

CHOSEN_CAMERA = "chosen-camera"
"""The file in the state folder with the serial that staff chose on the page, among several."""

_LAP_S = 1800


def open_source(config: SourceConfig, state_dir: Path) -> LiveSource:
    if config.path:
        lens = config.model_dump(include={"fps", "focal_px", "baseline_mm", "depth_unit_m"})
        return Paced(open_recording(config.path, **lens), loop=config.loop)
    if config.kind == "simulator":
        simulation = Simulation(Scene(config.seed, config.seconds or _LAP_S, config.script, config.conditions))
        simulation.warm_up()
        return Paced(simulation, loop=config.loop or not config.seconds)
    return RealSense(
        serial=config.serial,
        width=config.width,
        height=config.height,
        fps=round(config.fps or 30),
        chosen=state_dir / CHOSEN_CAMERA,
    )
