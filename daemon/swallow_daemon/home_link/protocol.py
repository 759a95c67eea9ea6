"""The commands that a home sends to a monitor, and their answers. Each command can be repeated safely.

A request is two frames: the command's name, and its arguments as JSON. An answer is `ok` or `error`, and a body.
"""

from pydantic import BaseModel, Field

from swallow_daemon.home_link.pairing import Link

CLIPS_LEASE_S = 15.0
"""A monitor takes clips for this long after it was last asked to."""
PIECE_BYTES = 1 << 20


class ClockReading(BaseModel):
    journal: str
    last_seq: int
    run: str
    clock_s: float
    wall_s: float


class ClipInfo(BaseModel):
    id: str = Field(pattern="^[0-9a-f]{32}$")
    why: str
    journal: str
    begins_s: float
    """On the journal's clock. The other times are from the clip's first frame."""
    from_s: float
    to_s: float
    seconds: float

    @property
    def middle_s(self) -> float:
        return self.begins_s + (self.from_s + self.to_s) / 2


class Preview(BaseModel):
    trace: list[tuple[float, float]]
    """For each recent window, how long ago it was and its score."""
    aim_good: bool = False
    advice: str | None = None


class RecordingProgress(BaseModel):
    id: str = Field(pattern="^[0-9a-f]{32}$")
    under_way: bool = False
    elapsed_s: float = 0
    problem: str = ""
    """Why it ended early."""


class SetUp(BaseModel):
    """What the home needs to know of a monitor, to commission it."""

    recordings: list[RecordingProgress]
    """Of volunteers. They wait there until the home has fetched them."""
    round_bytes: int
    """The most that recording one round should take."""
    choice: str | None
    """The home's last choice of a model that reached it."""
    model: str
    fingerprint: str
    voided: bool
    """Whether the model has a pass that no longer holds."""
    serials: list[str]
    """Of the cameras between which it cannot choose."""


class ChildStart(BaseModel):
    """The first line that a monitor writes to its own home. A second line is the `seq` at which its stream ended."""

    config: dict[str, object]
    device: str
    link: Link
    listener: int
    """The descriptor of the socket to which the page is forwarded."""
