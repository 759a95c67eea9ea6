"""`swallowd record`: one volunteer's way through the protocol."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from swallow_core.errors import UserError
from swallow_core.frames import Frame
from swallow_core.labels import protocol
from swallow_core.labels.tables import write_labels
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.recordings.mcap_file import RecordingWriter
from swallow_core.recordings.room import expected_bytes, require_room
from swallow_core.shading import shade_crop
from swallow_daemon import state_folder
from swallow_daemon.capture.frame_ring import FrameRing
from swallow_daemon.capture.sources import open_source
from swallow_daemon.capture.tap import Tapped
from swallow_daemon.capture.thread import Capture
from swallow_daemon.config import Config
from swallow_export.model.folder import FINDER
from swallow_export.runtimes.openvino import OpenVino
from swallow_simulator.observer import key_presses
from swallow_simulator.scene import Scene, Simulation
from swallowd.recording.screen import Screen, full_screen

_REDRAW_S = 0.2
_VIEWS = {
    "watching": "The throat is in view.",
    "obscured": "THE THROAT IS HIDDEN. Move the camera, or what is in the way.",
    "no_subject": "NOBODY IS IN VIEW. Aim at the throat from about 30 cm.",
}


class Session:
    """Writes frames and marks as they come, so that whatever ends it loses neither."""

    def __init__(self, path: Path, writer: RecordingWriter, start_s: float) -> None:
        self._path, self._writer, self._start_s = path, writer, start_s
        self._marks_s: list[float] = []
        self.time_s = self._saved_s = 0.0
        self._missing = 0

    def add(self, frame: Frame) -> None:
        last_s, self.time_s = self.time_s, frame.time_s - self._start_s
        self._missing += max(int((self.time_s - last_s) * frame.camera.fps + 0.25) - 1, 0)
        self._writer.write(replace(frame, time_s=self.time_s))
        if self.time_s - self._saved_s > 5:
            self.save()

    def mark(self, ahead_s: float = 0) -> None:
        """`ahead_s` is how far the camera has got beyond the last frame that was added."""
        self._marks_s = protocol.with_press(self._marks_s, self.time_s + ahead_s)
        self._saved_s = -math.inf

    def undo(self) -> None:
        del self._marks_s[-1:]

    @property
    def marks(self) -> int:
        return len(self._marks_s)

    def save(self) -> None:
        self._saved_s = self.time_s
        write_labels(self._path.with_suffix(".csv"), protocol.labels_from(self._marks_s, self.time_s))

    def summary(self) -> str:
        unsure = sum(label.name == "unsure" for label in protocol.labels_from(self._marks_s, self.time_s))
        advice = f" {unsure} steps have no mark: correct them with `swallowd review {self._path}`." if unsure else ""
        missing = f" {self._missing} frames were dropped." if self._missing else ""
        return f"Wrote {self._path}: {self.time_s:.0f} s and {self.marks} marks.{missing}{advice}"


def new_path(folder: Path, person: str) -> Path:
    if not re.fullmatch(r"\w[\w .-]{0,63}", person):
        raise UserError("A person's pseudonym may hold letters, digits, spaces, dots and dashes, as in volunteer-1.")
    number = 1
    while any((folder / person).glob(f"session-{number}.*")):
        number += 1
    return folder / person / f"session-{number}.mcap"


@contextmanager
def _session(path: Path, first: Frame, simulated_person: str | None, far_mm: float = 0) -> Iterator[Session]:
    os.umask(0o077)  # A depth picture of a face identifies its owner.
    path.parent.mkdir(parents=True, exist_ok=True)
    with RecordingWriter(path, first.camera, far_mm=far_mm, simulated_person=simulated_person) as writer:
        session = Session(path, writer, first.time_s)
        try:
            yield session
        finally:
            session.save()


def rehearse(path: Path, rounds: int, *, seed: int, atypical: bool) -> str:
    simulation = Simulation(Scene(seed, rounds * protocol.ROUND_S, "protocol", "paper", atypical=atypical))
    presses_s = key_presses(simulation.motion.labels, seed)
    first, _ = simulation.render(0, simulation.new_sensor())
    with _session(path, first, simulation.simulated_person) as session:
        for frame in simulation.frames():
            session.add(frame)
            if presses_s and presses_s[0] <= frame.time_s:
                session.mark()
                presses_s.pop(0)
    return session.summary()


def record(path: Path, rounds: int, config: Config) -> str:
    model = config.load_model(config.state_dir)
    finder, ring, session = OpenVino(model.files[FINDER]), FrameRing(config.buffer_frames), None
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        source = (
            Tapped(config.state_dir)
            if state_folder.in_use(config.state_dir)
            else open_source(config.source, config.state_dir)
        )
        screen = stack.enter_context(full_screen())
        stack.enter_context(Capture(source, ring))
        preview, drawn_s = None, -_REDRAW_S
        while not ring.drained and (key := screen.key(0)) != "q":
            if session and key == " ":
                session.mark(len(ring) / preview.camera.fps if preview else 0)
            elif session and key == "u":
                session.undo()
            if not (frame := ring.get(0.5)):
                screen.show([source.problem or "Waiting for the camera.", "", "q: stop"])
                continue
            # Frames pile up while kernels load. A session that began on old ones would run its prompts ahead.
            while not session and len(ring):
                frame = ring.get(0) or frame
            if key == "enter" and not session:
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                require_room(path.parent, expected_bytes(frame.camera, rounds * protocol.ROUND_S))
                session = stack.enter_context(
                    _session(path, frame, source.simulated_person, model.settings.crop.far_mm)
                )
            if session:
                session.add(frame)
                if session.time_s >= rounds * protocol.ROUND_S:
                    break
            if frame.time_s - drawn_s >= _REDRAW_S:
                preview, drawn_s = preview or Preprocessor(frame.camera, model.settings, finder), frame.time_s
                preview.step(frame)
                _draw(screen, preview, session, rounds)
    if not session:
        raise UserError("Nothing was recorded.")
    return session.summary()


def _draw(screen: Screen, preview: Preprocessor, session: Session | None, rounds: int) -> None:
    lines = ["Aim the camera. Have water and crackers to hand.", "", "", "Enter: start   q: leave"]
    if session:
        steps = protocol.steps_until(session.time_s + 1e-3)
        (step, start_s), following = steps[-1], protocol.ROUND[len(steps) % len(protocol.ROUND)]
        lines = [
            f">>> {step.prompt.upper()}  ({start_s + step.seconds - session.time_s:.0f} s)",
            f"Next: {following.prompt}.",
            f"Round {session.time_s // protocol.ROUND_S + 1:.0f} of {rounds}, {session.marks} marks.",
            "Space: as the throat rises in any swallow   u: undo   q: stop and keep",
        ]
    crops = preview.ring.crops
    screen.show([*lines, _VIEWS[preview.view or "obscured"]], shade_crop(crops[-1]) if crops else None)
