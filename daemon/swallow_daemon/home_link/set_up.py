"""The commands by which a home sets a monitor up: choosing its camera, recording a volunteer, and loading a model."""

import base64
import threading
from collections.abc import Callable
from typing import Any

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame
from swallow_core.labels.protocol import ROUND_S
from swallow_core.recordings.room import expected_bytes, require_room
from swallow_daemon.capture.sources import CHOSEN_CAMERA
from swallow_daemon.home_link.protocol import PIECE_BYTES, RecordingProgress, SetUp
from swallow_daemon.home_link.volunteers import Recording, VolunteerRecordings
from swallow_daemon.messages import Message
from swallow_daemon.monitor import Monitor
from swallow_daemon.prepared import Prepared
from swallow_export.model import archive, chosen
from swallow_export.model.card import reality
from swallow_export.model.folder import card_bytes

ChangeState = Callable[[Callable[[], list[Message]]], None]
"""Does something in the loop, and stores the messages that it returns."""


class SetUpCommands:
    """While a volunteer is recorded the monitor is `not_recording`, so no detection is shown, stored or credited."""

    prepared: Prepared
    monitor: Monitor

    def __init__(self, recordings: VolunteerRecordings, change_state: ChangeState) -> None:
        self.model_changed = threading.Event()
        self.recordings = recordings
        self._change_state = change_state
        self._holding: Recording | None = None
        """The recording for which monitoring has been stopped."""
        self._camera = Camera()
        self._arriving = bytearray()
        self._one_at_a_time = threading.Lock()
        self.table: dict[str, Callable[..., Any]] = {
            "set_up": self.describe,
            "choose_camera": self.choose_camera,
            "record": self.record,
            "recording": self.recording,
            "end_recording": self.end_recording,
            "read_recording": self.read_recording,
            "delete_recording": recordings.delete,
            "read_model": self.read_model,
            "load_model": self.load_model,
        }

    # What the loop calls.

    @property
    def recording_now(self) -> bool:
        return self._holding is not None

    def on_frame(self, frame: Frame) -> None:
        self._camera = frame.camera
        if self._holding and self.monitor.not_recording:
            self._holding.add(frame)

    def turn(self) -> list[Message]:
        """Monitoring resumes when a recording ends."""
        if not (recording := self._holding):
            return []
        recording.end_if_starved()
        if not self.monitor.not_recording:
            self.interrupt()
        elif recording.ended:
            self._let_go()
            return self.monitor.resume()
        return []

    def interrupt(self) -> None:
        if self._holding:
            self._holding.end("The seat was left empty, or someone pressed a button on its Now page.")
            self._let_go()

    def _let_go(self) -> None:
        self._holding = None
        self.monitor.recording_a_volunteer = False

    # The commands.

    def describe(self) -> SetUp:
        prepared = self.prepared
        model, found = prepared.engine.model, chosen.load(prepared.config.state_dir)
        return SetUp(
            recordings=self.recordings.listed(),
            round_bytes=expected_bytes(self._camera, ROUND_S),
            choice=found[0].choice if found else None,
            model=model.id,
            fingerprint=model.fingerprint,
            voided=bool(model.voided_pass(reality(prepared.source.input), prepared.engine.runtime.precision)),
            serials=list(prepared.source.serials),
        )

    def choose_camera(self, serial: str) -> None:
        if serial not in self.prepared.source.serials:
            raise UserError("That camera is not one of those that are waiting to be chosen.")
        atomic.write(self.prepared.config.state_dir / CHOSEN_CAMERA, serial)

    def record(self, recording_id: str) -> None:
        """One round."""
        path, refusals = self.recordings.path(recording_id), []
        self.recordings.prepare()
        require_room(path.parent, expected_bytes(self._camera, ROUND_S), "The monitor's disk")

        def start() -> list[Message]:
            latest = self.recordings.latest
            if latest and latest.id == recording_id:
                return []
            if latest and latest.progress.under_way:
                refusals.append("A recording is already under way at this seat.")
            elif self.monitor.state == "paused":
                refusals.append("This seat is paused. Press Resume first.")
            elif self.monitor.state != "watching":
                refusals.append("The throat is not in view. Aim the camera first.")
            else:
                far_mm, person = self.prepared.engine.model.settings.crop.far_mm, self.prepared.source.simulated_person
                self._holding = self.recordings.latest = Recording(path, ROUND_S, far_mm, person)
                self.monitor.recording_a_volunteer = True
                return self.monitor.stop_recording()
            return []

        with self._one_at_a_time:
            if not path.exists():
                self._change_state(start)
        if refusals:
            raise UserError(refusals[0])

    def recording(self, recording_id: str) -> RecordingProgress:
        latest = self.recordings.latest
        return latest.progress if latest and latest.id == recording_id else RecordingProgress(id=recording_id)

    def end_recording(self, recording_id: str) -> None:
        if (latest := self.recordings.latest) and latest.id == recording_id:
            latest.end()

    def read_recording(self, recording_id: str, offset: int) -> bytes:
        """Nothing if no frame was written."""
        if not (path := self.recordings.path(recording_id)).exists():
            return b""
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(PIECE_BYTES)

    def read_model(self, offset: int) -> bytes:
        """The one in use, with the settings that it runs with."""
        model = self.prepared.engine.model
        card = model.card.model_copy(update={"settings": model.settings})
        return archive.pack({**model.files, archive.CARD: card_bytes(card)})[offset : offset + PIECE_BYTES]

    def load_model(self, choice: str, offset: int, piece: str, size: int) -> None:
        """It is put to use once the last piece has come."""
        with self._one_at_a_time:
            if not 0 <= offset <= len(self._arriving) or size > archive.MAX_BYTES:
                raise UserError("Part of the model did not arrive.")
            self._arriving[offset:] = base64.b64decode(piece)
            if len(self._arriving) >= size:
                packed, self._arriving = bytes(self._arriving), bytearray()
                config = self.prepared.config
                note = chosen.Chosen(choice=choice, instead_of=chosen.name_of(config.model))
                chosen.store(config.state_dir, note, packed)
                self.model_changed.set()
