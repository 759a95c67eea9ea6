"""The tables. Times named `start_s` are Unix seconds. `from_s` and `to_s` are on the clock of a monitor's journal."""

import json
import secrets
import uuid
import zlib
from dataclasses import fields

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import models
from django.db.models import Q

from swallow_care.policy.figures import Figures, Record, Swallow

FIGURES = [field.name for field in fields(Figures)]


def new_uid() -> str:
    return uuid.uuid4().hex


class Site(models.Model):
    """One row."""

    secret = models.TextField(default=secrets.token_hex)
    demo = models.BooleanField(default=False)
    """Whether everyone is let in, to see simulated people."""
    believed_s = models.FloatField(null=True)
    """The date that expiry goes by."""
    undated_s = models.FloatField(null=True)
    """When records were first met that a clock dated before it was set."""


class Followed(models.Model):
    """Apps ask for what has changed. Triggers keep the time, so that no way of writing misses it."""

    changed_s = models.FloatField(default=0, db_index=True)

    class Meta:
        abstract = True


class StaffMember(AbstractBaseUser):
    USERNAME_FIELD = "folded_name"

    name = models.TextField()
    folded_name = models.TextField(unique=True)
    role = models.TextField()
    pin = models.TextField(default="")
    is_active = models.BooleanField(default=True)


class Token(models.Model):
    name = models.TextField()
    digest = models.TextField(unique=True)
    made_s = models.FloatField()


class Monitor(Followed):
    OWN = ""
    """The `uid` of the monitor whose state folder this is."""

    uid = models.TextField(unique=True)
    """The name that it first had here. Erasures are addressed to it."""
    name = models.TextField()
    link = models.JSONField(null=True)
    """The home's end. None for its own monitor, and for one that has been removed or not paired yet."""
    position = models.JSONField(default=dict)
    """The client's."""
    timeline = models.TextField(default="{}")
    input = models.TextField(default="")
    model = models.TextField(default="")
    erased_through = models.IntegerField(default=0)
    erased_journal = models.TextField(default="")
    """It has carried out the erasures up to that number, on this journal."""


class Invitation(models.Model):
    digest = models.TextField(unique=True)
    expires_s = models.FloatField()


class Resident(Followed):
    uid = models.TextField(unique=True, default=new_uid)
    former_uids = models.JSONField(default=list)
    """Of the residents who turned out to be the same person."""
    name = models.TextField()
    """A pseudonym."""
    simulated = models.BooleanField()
    consent = models.TextField()
    consent_s = models.FloatField()
    withdrawn_s = models.FloatField(null=True)
    clips = models.BooleanField(default=False)
    identifier = models.TextField(default="")
    """Theirs in the home's other systems."""
    archived = models.BooleanField(default=False)
    texture = models.IntegerField(null=True)
    """The IDDSI level of their food. Version 0.1.0 allowed any level here."""
    texture_s = models.FloatField(null=True)
    drink_level = models.IntegerField(null=True)
    drink_level_s = models.FloatField(null=True)
    verified_models = models.JSONField(default=list)
    """The models whose count staff have checked on this neck."""
    baseline_from_s = models.FloatField(default=0)
    merged_from = models.TextField(default="")
    """The monitor that they came from, until staff have said whether they are on the list already."""

    def accepts(self, source: str) -> bool:
        """Replayed input is never credited to a resident, and simulated input never to a real one."""
        return source == ("simulated" if self.simulated else "live")


class Timed(models.Model):
    """Something that happened at a seat. It belongs to whoever sat there then."""

    resident = models.ForeignKey(Resident, models.CASCADE, null=True)
    start_s = models.FloatField()
    monitor = models.ForeignKey(Monitor, models.PROTECT, null=True)
    journal = models.TextField(default="")
    """Empty if it has no place on a journal's clock."""
    from_s = models.FloatField(default=0)

    class Meta:
        abstract = True


class Sitting(Timed):
    """A stretch of time for which one person sat at a seat. Those of one journal never overlap."""

    to_s = models.FloatField(null=True)
    named_s = models.FloatField(null=True)
    unclaimed_s = models.FloatField(null=True)
    """Since when it has been nobody's."""
    erased = models.BooleanField(default=False)
    """Its resident has been erased, so nothing more of it is kept."""

    class Meta:
        indexes = [
            models.Index(fields=["monitor", "journal", "from_s"], name="sittings_in_order"),
            models.Index(fields=["monitor"], condition=Q(to_s=None), name="sittings_under_way"),
            models.Index(fields=["resident", "start_s"], name="sittings_of"),
        ]


class Meal(Timed, Followed):
    """Or a snack or a drink, as `kind` says."""

    BY_HAND = "entered_meal"

    uid = models.TextField(unique=True, default=new_uid)
    input = models.TextField()
    model = models.TextField()
    kind = models.TextField(default="meal")
    message_type = models.TextField(default="meal")
    under_way = models.BooleanField(default=False)
    cut_before = models.BooleanField(default=False)
    cut_after = models.BooleanField(default=False)
    """Whether more of it may lie on that side, unseen or in another record."""
    withheld = models.BooleanField(default=False)
    """A restore cut it short, so its end is not published over what subscribers may have."""
    unclaimed_s = models.FloatField(null=True)

    texture = models.IntegerField(null=True)
    texture_entered = models.BooleanField(default=False)
    coughing = models.TextField(default="")
    help = models.TextField(default="")
    note = models.TextField(default="")

    duration_s = models.FloatField()
    visible_share = models.FloatField()
    swallows = models.IntegerField()
    swallows_per_minute = models.FloatField(null=True)
    longest_gap_s = models.FloatField(null=True)
    repeated_swallows = models.IntegerField()
    chews_per_swallow = models.FloatField(null=True)
    first_third_per_minute = models.FloatField(null=True)
    last_third_per_minute = models.FloatField(null=True)
    length_s = models.FloatField(null=True)
    rise_mm = models.FloatField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["resident", "start_s"], name="meals_of_resident"),
            models.Index(fields=["start_s"], name="meals_in_order"),
            models.Index(fields=["monitor", "journal", "from_s"], name="meals_at"),
            models.Index(fields=["monitor", "from_s"], condition=Q(under_way=True), name="meals_under_way"),
        ]

    @property
    def figures(self) -> Figures:
        return Figures(*(getattr(self, name) for name in FIGURES))

    @figures.setter
    def figures(self, figures: Figures) -> None:
        for name in FIGURES:
            setattr(self, name, getattr(figures, name))

    @property
    def to_s(self) -> float:
        return self.from_s + self.duration_s

    @property
    def by_hand(self) -> bool:
        return self.message_type == self.BY_HAND

    @property
    def known_figures(self) -> dict[str, float | None]:
        """A meal that no camera saw has no count, which is not a count of none."""
        return vars(self.figures) | ({"swallows": None, "repeated_swallows": None} if self.by_hand else {})

    @property
    def cut_short(self) -> bool:
        return self.cut_before or self.cut_after

    @property
    def verified(self) -> bool:
        return bool(self.resident and self.model in self.resident.verified_models)

    def read_record(self) -> Record | None:
        """None if it is damaged."""
        try:
            stored = json.loads(zlib.decompress(MealRecord.objects.get(meal=self).packed))
            return Record(**stored | {"swallows": [Swallow(*swallow) for swallow in stored["swallows"]]})
        except (MealRecord.DoesNotExist, zlib.error, ValueError, TypeError, KeyError):
            return None

    def save_with(self, record: Record) -> None:
        self.figures = record.figures()
        self.save()
        MealRecord.of(self, record).save()


class MealRecord(models.Model):
    """Apart from its meal, so that lists and trends need not read it."""

    meal = models.OneToOneField(Meal, models.CASCADE, primary_key=True)
    packed = models.BinaryField()

    @classmethod
    def of(cls, meal: Meal, record: Record) -> "MealRecord":
        return cls(meal=meal, packed=zlib.compress(json.dumps(vars(record), separators=(",", ":")).encode(), 3))


class FixedBaseline(models.Model):
    """It outlives its meals, and only a reset changes it."""

    resident = models.ForeignKey(Resident, models.CASCADE)
    texture = models.IntegerField()
    model = models.TextField()
    until_s = models.FloatField()
    measures = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["resident", "texture", "model"], name="one_baseline")]


class Alert(Timed, Followed):
    uid = models.TextField(unique=True, default=new_uid)
    rule = models.TextField()
    text = models.TextField()
    model = models.TextField(default="")
    raised = models.BooleanField(default=True)
    """False while it is nobody's, or its resident's counts are unverified. Staff are not shown it then."""
    late = models.BooleanField(default=False)
    ongoing = models.BooleanField(default=False)
    """Whether the outage that it tells of goes on."""
    repeat_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="repeats")
    """The alert that this is one more occurrence of. It is not raised itself."""
    acknowledged_s = models.FloatField(null=True)
    acknowledged_by = models.TextField(default="")
    done = models.TextField(default="")
    """What was done about it."""
    notified = models.IntegerField(default=0)
    notify_s = models.FloatField(null=True, db_index=True)
    """How often it has been sent, and when it is next due."""

    class Meta:
        indexes = [
            models.Index(fields=["raised"], condition=Q(acknowledged_s=None), name="alerts_waiting"),
            models.Index(fields=["monitor", "journal", "from_s"], name="alerts_at"),
        ]


class BedsideTest(Timed, Followed):
    uid = models.TextField(unique=True, default=new_uid)
    kind = models.TextField()
    model = models.TextField(default="")
    examiner = models.TextField(default="")
    seconds = models.FloatField(null=True)
    """None until the timer has been stopped."""
    camera = models.JSONField(null=True)
    """Its counts once they are in. Empty if they would mislead."""
    result = models.JSONField(null=True)
    """None until the examiner has confirmed it."""


class Clip(Timed):
    uid = models.TextField(unique=True)
    why = models.TextField()
    event_from_s = models.FloatField()
    event_to_s = models.FloatField()
    seconds = models.FloatField()
    """These three are from its first frame."""
    verdict = models.TextField(default="")
    strip = models.BinaryField(null=True)


class Publication(models.Model):
    """A message of ours in a monitor's journal, or on its way there."""

    monitor = models.ForeignKey(Monitor, models.PROTECT)
    key = models.TextField(unique=True, default=new_uid)
    meal = models.ForeignKey(Meal, models.CASCADE, null=True)
    alert = models.ForeignKey(Alert, models.CASCADE, null=True)
    named = models.ForeignKey(Resident, models.CASCADE, null=True)
    """Whose pseudonym it holds, which may not be the meal's or alert's present owner."""
    unsent = models.JSONField(null=True)
    """The message, until the monitor has stored it."""

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(unsent__isnull=False), name="publications_unsent")]


class Observation(Timed):
    sign = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["start_s"], name="observations_in_order")]


class Advice(models.Model):
    """Left at a visit. With no text, it only marks the visit."""

    resident = models.ForeignKey(Resident, models.CASCADE)
    time_s = models.FloatField()
    who = models.TextField()
    by_therapist = models.BooleanField()
    text = models.TextField()


class Entry(models.Model):
    """A line of the history."""

    time_s = models.FloatField(db_index=True)
    who = models.TextField()
    action = models.TextField()
    subject = models.TextField()
    changes = models.JSONField(default=dict)
    blanked = models.BooleanField(default=False)
    resident = models.ForeignKey(Resident, models.SET_NULL, null=True)
    other = models.ForeignKey(Resident, models.SET_NULL, null=True, related_name="+")
    meal = models.ForeignKey(Meal, models.SET_NULL, null=True)
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True)


class Removal(models.Model):
    """Tells apps of something that they should delete too."""

    type = models.TextField()
    item = models.TextField()
    why = models.TextField()
    time_s = models.FloatField(db_index=True)


class Delivery(models.Model):
    """A notification that has yet to reach one channel of one contact."""

    key = models.TextField(default=new_uid)
    channel = models.TextField()
    event = models.TextField()
    """`alert`, `acknowledgement` or `test`."""
    alert = models.ForeignKey(Alert, models.CASCADE, null=True)
    reminder = models.BooleanField(default=False)
    due_s = models.FloatField()
    tries = models.IntegerField(default=0)


class Channel(models.Model):
    """How the last try went."""

    name = models.TextField(unique=True)
    tried_s = models.FloatField()
    problem = models.TextField(default="")
