"""Sending commands to one monitor."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import zmq
from pydantic import TypeAdapter
from pydantic_core import to_json

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_daemon.client import connect
from swallow_daemon.home_link.outgoing import OutgoingClips
from swallow_daemon.home_link.pairing import Link
from swallow_daemon.home_link.protocol import PIECE_BYTES, ClipInfo, ClockReading, Preview, RecordingProgress, SetUp
from swallow_daemon.journal import erasing
from swallow_daemon.journal.erasing import Selection
from swallow_daemon.journal.file import NAME as JOURNAL
from swallow_daemon.messages import Message

_CLIPS = TypeAdapter(list[ClipInfo])
_QUICK_S, _STORING_S, _PREPARING_S, _SEARCHING_S = 2.0, 6.0, 30.0, 120.0


class UnreachableError(UserError):
    """The command may or may not have been carried out."""


class Remote:
    """Any thread may call it."""

    def __init__(self, link: Link, context: zmq.Context[Any]) -> None:
        self._endpoint = link.endpoints.commands
        self._keys = link.keys
        self._context = context
        self._idle: SimpleQueue[zmq.Socket[bytes]] = SimpleQueue()

    def clock(self) -> ClockReading:
        return ClockReading.model_validate_json(self._call("clock", _QUICK_S))

    def sync(self, *, clips: bool, open_alerts: list[str]) -> list[ClipInfo]:
        return _CLIPS.validate_json(self._call("sync", _QUICK_S, clips=clips, open_alerts=open_alerts))

    def pause(self, on: bool) -> None:
        self._call("pause", _STORING_S, on=on)

    def stop_recording(self) -> None:
        self._call("stop_recording", _STORING_S)

    def trace(self) -> bytes:
        return self._call("trace", _QUICK_S)

    def preview(self, *, aim: bool) -> Preview:
        return Preview.model_validate_json(self._call("preview", _QUICK_S / 2, aim=aim))

    def picture(self) -> bytes:
        return self._call("picture", _QUICK_S / 2)

    def publish(self, message: Message) -> None:
        self._call("publish", _STORING_S, message=message)

    def find(self, selection: Selection) -> Iterator[Message]:
        self.clock()  # One that is switched off is not waited for.
        since = 0
        while found := json.loads(self._call("find", _SEARCHING_S, selection=selection, since=since)):
            yield from found
            since = found[-1]["seq"]

    def erase(self, selection: Selection) -> str:
        """Returns the id of the journal that it was done to."""
        self.clock()
        return str(json.loads(self._call("erase", _SEARCHING_S, selection=selection)))

    def fetch_clip(self, clip_id: str, folder: Path) -> bytes:
        """Its video goes into the folder. Returns its strip of pictures."""
        folder.mkdir(0o700, exist_ok=True)
        with atomic.replacing(folder / f"{clip_id}.mcap") as draft, draft.open("wb") as file:
            file.writelines(self._pieces("read_clip", name=f"{clip_id}.mcap"))
        return b"".join(self._pieces("read_clip", name=f"{clip_id}.png"))

    def delete_clip(self, clip_id: str) -> None:
        self._call("delete_clip", _STORING_S, clip_id=clip_id)

    def set_up(self) -> SetUp:
        return SetUp.model_validate_json(self._call("set_up", _STORING_S))

    def choose_camera(self, serial: str) -> None:
        self._call("choose_camera", _STORING_S, serial=serial)

    def record(self, recording_id: str) -> None:
        self._call("record", _PREPARING_S, recording_id=recording_id)

    def recording(self, recording_id: str) -> RecordingProgress:
        return RecordingProgress.model_validate_json(self._call("recording", _QUICK_S, recording_id=recording_id))

    def end_recording(self, recording_id: str) -> None:
        self._call("end_recording", _STORING_S, recording_id=recording_id)

    def read_recording(self, recording_id: str) -> Iterator[bytes]:
        return self._pieces("read_recording", recording_id=recording_id)

    def delete_recording(self, recording_id: str) -> None:
        self._call("delete_recording", _STORING_S, recording_id=recording_id)

    def read_model(self) -> bytes:
        return b"".join(self._pieces("read_model"))

    def load_model(self, choice: str, packed: bytes) -> None:
        for offset in range(0, len(packed), PIECE_BYTES):
            piece = base64.b64encode(packed[offset : offset + PIECE_BYTES]).decode()
            self._call("load_model", _PREPARING_S, choice=choice, offset=offset, piece=piece, size=len(packed))

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def _pieces(self, command: str, **arguments: object) -> Iterator[bytes]:
        offset = 0
        while piece := self._call(command, _STORING_S, offset=offset, **arguments):
            offset += len(piece)
            yield piece

    def _call(self, command: str, within_s: float, /, **arguments: object) -> bytes:
        try:
            socket = self._idle.get_nowait()
        except Empty:
            socket = connect(self._context, zmq.REQ, self._endpoint, self._keys)
        socket.send_multipart([command.encode(), to_json(arguments)])
        if not socket.poll(int(1000 * within_s)):
            socket.close()  # It could not ask again.
            raise UnreachableError("The monitor is not answering. Check its power and the network.")
        verdict, body = socket.recv_multipart()
        self._idle.put(socket)
        if verdict != b"ok":
            raise UserError(body.decode(errors="replace"))
        return body


class OwnJournal:
    """For commands, which find a lone monitor's journal beside the records, whether or not it is running."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / JOURNAL

    def find(self, selection: Selection) -> Iterator[Message]:
        return erasing.find(self._path, selection) if self._path.exists() else iter(())

    def erase(self, selection: Selection) -> None:
        OutgoingClips(self._path.parent).erase(selection)
        if self._path.exists():
            erasing.erase(self._path, selection)
