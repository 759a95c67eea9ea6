"""What the API takes and gives. Times are RFC 3339, in UTC."""

from typing import Any, Generic, Literal, TypeVar

from ninja import Field, Schema

from swallow_care.records.alerts import LONGEST_DONE

_Item = TypeVar("_Item")
_LARGEST = 2**31 - 1
_TIME = "A date, which means local midnight, or a time"


class Filters(Schema):
    resident: int | None = Field(None, ge=0, le=_LARGEST)
    from_: str | None = Field(None, alias="from", max_length=40, description=f"{_TIME}. From then on")
    to: str | None = Field(None, max_length=40, description=f"{_TIME}. Before then")
    changed_since: str | None = Field(None, max_length=40, description=_TIME)
    after: int = Field(0, ge=0, le=_LARGEST, description="As in `next`")
    limit: int = Field(200, ge=1, le=1000)


class Page(Schema, Generic[_Item]):
    items: list[_Item]
    next: str | None = Field(description="The address of the next page, or null at the end")


class Problem(Schema):
    error: str


class Resident(Schema):
    id: int
    name: str = Field(description="A pseudonym")
    identifier: str = Field(description="Theirs in the home's other systems")
    simulated: bool
    archived: bool
    consent_withdrawn: str | None
    food_level: int | None
    food_level_since: str | None
    drink_level: int | None
    drink_level_since: str | None
    changed: str


class Meal(Schema):
    id: str
    resident: int | None
    monitor: int | None
    kind: str
    start: str
    input: str
    model: str
    by_hand: bool
    under_way: bool
    cut_short: bool
    verified: bool
    duration_s: float
    visible_share: float
    swallows: int | None = Field(description="Null if it was entered by hand")
    repeated_swallows: int | None
    swallows_per_minute: float | None = Field(description="This and the next six are null if too little was seen")
    first_third_per_minute: float | None
    last_third_per_minute: float | None
    longest_gap_s: float | None
    chews_per_swallow: float | None
    length_s: float | None
    rise_mm: float | None
    texture: int | None
    coughing: str
    help: str
    note: str
    coughs: int = Field(description="That staff tapped")
    wet_voices: int
    changed: str


class Alert(Schema):
    id: int
    resident: int | None
    monitor: int | None
    rule: str
    text: str
    start: str
    late: bool
    acknowledged: str | None
    acknowledged_by: str
    done: str
    changed: str


class Acknowledgement(Schema):
    by: str = Field("", max_length=60, description="The person. The app's name is added")
    done: str = Field("", max_length=LONGEST_DONE, description="What was done")


class BedsideTest(Schema):
    id: int
    resident: int
    kind: str
    start: str
    examiner: str
    result: dict[str, Any]
    text: str
    changed: str


class Monitor(Schema):
    id: int
    name: str
    state: str = Field(description="A status's state, or `silent`, `behind` or `unpaired`")
    commissioned: bool | None
    input: str
    model: str
    resident: int | None = Field(description="Who is in the seat")


class Erasure(Schema):
    id: int
    type: Literal["resident", "meal", "test"] = Field(description="With a resident goes everything of theirs")
    item: str = Field(description="Its id")
    why: Literal["erased", "expired", "joined", "removed"]
    time: str


class Commissioning(Schema):
    commissioned: bool
    missing: list[str] = Field(description="In words")
