"""How far commissioning has come. It is kept apart from the care records, so that no restore undoes a pass."""

import secrets
import uuid
from typing import Literal

from pydantic import BaseModel, Field

from swallow_care.records.database import NotFoundError
from swallow_core.labels import protocol
from swallow_core.labels.tables import Label

FORMAT = 1


def _new_id() -> str:
    return uuid.uuid4().hex


class Round(BaseModel):
    """One recording of a volunteer."""

    id: str = Field(default_factory=_new_id)
    monitor: str
    """Its `uid`."""
    started_s: float
    simulated: bool
    stage: Literal["recording", "fetched", "to mark", "marked", "failed"] = "recording"
    seconds: float = 0
    marks_s: list[float] = []
    problem: str = ""

    @property
    def labels(self) -> list[Label]:
        return protocol.labels_from(self.marks_s, self.seconds)


class Volunteer(BaseModel):
    id: str
    """It follows from the name, so that someone who is erased and added again is still known to be tuned on."""
    name: str
    consent: str
    consent_s: float
    rounds: list[Round] = []

    @property
    def person(self) -> str:
        """Their name in data sets and in models' cards."""
        return f"volunteer-{self.id[:12]}"

    @property
    def marked(self) -> list[Round]:
        return [one for one in self.rounds if one.stage == "marked"]


class Found(BaseModel):
    swallows: int
    found: int


class Result(BaseModel):
    """From `swallow-model evaluate --json`."""

    input: str
    model: str
    precision: str
    passed: bool
    chewing_passed: bool
    missing: list[str]
    shortfalls: list[str]
    each_person: dict[str, Found]
    minutes: float
    swallows: int
    found: int
    false_alarms: int
    quiet_minutes: float
    quiet_false_alarms: int
    time_s: float = 0
    rounds: list[str] = []


class SiteModel(BaseModel):
    number: int
    origin: Literal["copied", "trained", "imported"]
    made_s: float
    result: Result | None = None
    evaluated_again_for: list[str] = []
    """The fingerprints that upgrades have given it."""


class Job(BaseModel):
    id: str = Field(default_factory=_new_id)
    kind: Literal["evaluate", "train"]
    model: int
    """The one that is evaluated, or made."""
    rounds: list[str]
    started_s: float


class CameraCheck(BaseModel):
    time_s: float
    passed: bool
    words: str


class State(BaseModel):
    format: int = FORMAT
    salt: str = Field(default_factory=secrets.token_hex)
    volunteers: list[Volunteer] = []
    tuned_on: list[str] = []
    """The volunteers on whom a model has fallen short. They never count towards a pass again."""
    erasures: int = 0
    models: list[SiteModel] = []
    in_use: int | None = None
    used_before: int | None = None
    choice: str = ""
    """Changes whenever monitors need the model in use afresh."""
    chosen_by_staff: bool = False
    job: Job | None = None
    problem: str = ""
    """Why the last job failed."""
    too_little: Result | None = None
    """The last evaluation, if its evidence was lacking."""
    cameras: dict[str, CameraCheck] = {}

    def volunteer(self, volunteer_id: str) -> Volunteer:
        if not (found := next((one for one in self.volunteers if one.id == volunteer_id), None)):
            raise NotFoundError("There is no such volunteer. They may have been erased.")
        return found

    def round(self, round_id: str) -> tuple[Volunteer, Round]:
        if not (found := next((pair for pair in self.rounds if pair[1].id == round_id), None)):
            raise NotFoundError("There is no such recording. It may have been erased.")
        return found

    def model(self, number: int | None) -> SiteModel | None:
        return next((one for one in self.models if one.number == number), None)

    @property
    def rounds(self) -> list[tuple[Volunteer, Round]]:
        return [(volunteer, one) for volunteer in self.volunteers for one in volunteer.rounds]

    @property
    def for_proof(self) -> list[Volunteer]:
        return [one for one in self.volunteers if one.id not in self.tuned_on]

    @property
    def for_training(self) -> list[Volunteer]:
        return [one for one in self.volunteers if one.id in self.tuned_on]

    @property
    def newest(self) -> SiteModel | None:
        return self.models[-1] if self.models else None

    @property
    def needs_training(self) -> bool:
        """With nothing left to train on, the model that fell short may be tried on new volunteers."""
        fell_short = bool(self.newest and self.newest.result and not self.newest.result.passed)
        return fell_short and any(volunteer.marked for volunteer in self.for_training)

    def is_evidence(self, one: Round) -> bool:
        """If so, its marks cannot be changed."""
        passes = [model.result for model in self.models if model.result and model.result.passed]
        return any(one.id in used.rounds for used in [*passes, self.job] if used)

    def put_to_use(self, number: int) -> None:
        if number != self.in_use:
            self.used_before, self.in_use = self.in_use, number
        self.choice = _new_id()
