"""Writing simulated scenes as labelled recordings."""

from pathlib import Path

from swallow_core.labels.tables import write_labels
from swallow_core.recordings.mcap_file import RecordingWriter
from swallow_simulator.scene import Scene, Simulation


def recording_path(folder: Path, scene: Scene) -> Path:
    return folder / scene.person / f"{scene.script}-{scene.take}.mcap"


def write_scene(folder: Path, scene: Scene) -> None:
    simulation, path = Simulation(scene), recording_path(folder, scene)
    path.parent.mkdir(parents=True, exist_ok=True)
    with RecordingWriter(path, simulation.camera, simulated_person=scene.person) as writer:
        for frame in simulation.frames():
            writer.write(frame)
    write_labels(path.with_suffix(".csv"), simulation.labels())
