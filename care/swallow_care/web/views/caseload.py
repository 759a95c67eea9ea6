"""For the therapist: who has changed since the last visit."""

from collections import Counter, defaultdict

from django.db.models import Max, Q
from django.http import HttpResponse

from swallow_care.policy.alerts import RULES
from swallow_care.records import history, residents
from swallow_care.records.models import Advice, Alert, BedsideTest, Meal, Observation
from swallow_care.web.request import Request
from swallow_daemon.clock import DAY_S

_LONGEST_DAYS = 90


def caseload(request: Request) -> HttpResponse:
    people, earliest_s = residents.present(), request.now_s - _LONGEST_DAYS * DAY_S
    visits = dict(Advice.objects.filter(by_therapist=True).values_list("resident").annotate(Max("time_s")))
    since_s = defaultdict(lambda: earliest_s, {number: max(time_s, earliest_s) for number, time_s in visits.items()})
    signs: dict[int, Counter[str]] = defaultdict(Counter)
    recent = Q(start_s__gt=earliest_s)
    for number, time_s, rule in Alert.objects.filter(recent, raised=True).values_list("resident", "start_s", "rule"):
        signs[number][f"{RULES[rule].title.lower()} alert"] += time_s > since_s[number]
    for words, rows in (
        ("meal that had few swallows", Meal.objects.filter(recent, kind="eating")),
        ("meal that had coughing", Meal.objects.filter(recent, coughing__gt="none")),
        ("tapped cough or wet voice", Observation.objects.filter(recent)),
        ("bedside test", BedsideTest.objects.filter(recent, result__isnull=False).exclude(kind="check")),
    ):
        for number, time_s in rows.values_list("resident", "start_s"):
            signs[number][words] += time_s > since_s[number]
    lines = {}
    for resident in people:
        lines[resident.id] = [f"{words.capitalize()}: {count}" for words, count in signs[resident.id].items() if count]
        # The levels that they were added with are no change.
        levels_s = max(resident.texture_s or 0, resident.drink_level_s or 0)
        if levels_s > max(since_s[resident.id], resident.consent_s):
            lines[resident.id].append("Their food or drink level has changed")
    people.sort(key=lambda one: (not signs[one.id]["change from baseline alert"], not lines[one.id]))
    history.note(request.who, "viewed", "the caseload")
    return request.page("caseload.html", people=people, lines=lines, visits=visits, days=_LONGEST_DAYS)
