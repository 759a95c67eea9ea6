"""Version 1. Each app has a token of its own, and what it reads goes into the history."""

import itertools
import time
from collections.abc import Iterable
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI, Path, Query
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.security import HttpBearer

from swallow_care.api import schemas
from swallow_care.api.schemas import Filters, Page, Problem
from swallow_care.commissioning import progress
from swallow_care.policy import bedside
from swallow_care.records import accounts, alerts, diary, history, models, residents
from swallow_care.records.database import NotFoundError
from swallow_core.errors import UserError
from swallow_daemon.clock import rfc3339

_Row = TypeVar("_Row", bound=Model)
_REFUSALS = dict.fromkeys((400, 401, 403, 404, 429, 503), Problem)


class _AppToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> models.Token | None:
        return accounts.app_of(token)


api = NinjaAPI(title="swallowd", version="1", auth=_AppToken(), docs_url=None, urls_namespace="api")


@api.exception_handler(Exception)
def _pass_on(request: HttpRequest, error: Exception) -> HttpResponse:
    raise error  # The pages' own handling names the cause.


@api.exception_handler(AuthenticationError)
def _no_token(request: HttpRequest, error: Exception) -> HttpResponse:
    response = api.create_response(request, {"error": "Send a token from `swallowd token` as a bearer."}, status=401)
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    raise UserError("; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in error.errors))


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    raise UserError(str(error))


@api.get("/residents", response={200: Page[schemas.Resident], **_REFUSALS})
def list_residents(request: Any, filters: Query[Filters]) -> object:
    def item(resident: models.Resident) -> dict[str, Any]:
        return vars(resident) | {
            "consent_withdrawn": _text(resident.withdrawn_s),
            "food_level": resident.texture,
            "food_level_since": _text(resident.texture_s),
            "drink_level_since": _text(resident.drink_level_s),
        }

    found, following = _rows(request, "residents", models.Resident.objects.all(), filters, owner="id", dated=None)
    return _page(map(item, found), following)


@api.get("/meals", response={200: Page[schemas.Meal], **_REFUSALS})
def list_meals(request: Any, filters: Query[Filters]) -> object:
    def item(meal: models.Meal, observations: list[models.Observation]) -> dict[str, Any]:
        signs = [observation.sign for observation in observations]
        flags = {name: getattr(meal, name) for name in ("by_hand", "cut_short", "verified")}
        counts = {"coughs": signs.count("cough"), "wet_voices": signs.count("wet_voice")}
        return _timed(meal) | meal.known_figures | flags | counts | {"id": meal.uid}

    meals, following = _rows(request, "meals", models.Meal.objects.prefetch_related("resident"), filters)
    return _page(itertools.starmap(item, diary.observations_in_each(meals).items()), following)


@api.get("/alerts", response={200: Page[schemas.Alert], **_REFUSALS})
def list_alerts(request: Any, filters: Query[Filters]) -> object:
    found, following = _rows(request, "alerts", models.Alert.objects.filter(raised=True), filters)
    return _page(map(_alert, found), following)


@api.post("/alerts/{number}/acknowledge", response={200: schemas.Alert, **_REFUSALS})
def acknowledge(request: Any, number: Path[int], said: schemas.Acknowledgement | None = None) -> object:
    """It may be repeated."""
    if not 0 < number < 2**31:
        raise NotFoundError("There is no such alert.")
    said = said or schemas.Acknowledgement(by="", done="")
    who = f"{residents.one_line(said.by)} ({_who(request)})" if said.by.strip() else _who(request)
    return _with_time_of_change(_alert(alerts.acknowledge(number, who, said.done, time.time())))


@api.get("/tests", response={200: Page[schemas.BedsideTest], **_REFUSALS})
def list_tests(request: Any, filters: Query[Filters]) -> object:
    def item(test: models.BedsideTest) -> dict[str, Any]:
        return _timed(test) | {"text": bedside.in_words(test.kind, test.result or {})}

    found, following = _rows(request, "tests", models.BedsideTest.objects.filter(result__isnull=False), filters)
    return _page(map(item, found), following)


@api.get("/monitors", response={200: Page[schemas.Monitor], **_REFUSALS})
def list_monitors(request: Any, filters: Query[Filters]) -> object:
    """As they are now."""
    connections = request.home.recorder.connections
    seated = dict(models.Sitting.objects.filter(to_s=None).values_list("monitor", "resident"))

    def item(monitor: models.Monitor) -> dict[str, Any]:
        link = connections.get(monitor.id)
        return vars(monitor) | {
            "state": link.state if link else "unpaired",
            "commissioned": link.status["commissioned"] if link and link.status else None,
            "resident": seated.get(monitor.id) if link and link.live else None,
        }

    monitors = models.Monitor.objects.defer("timeline")
    if filters.resident is not None:
        monitors = monitors.filter(id__in=[number for number, who in seated.items() if who == filters.resident])
    found, following = _rows(request, "monitors", monitors, filters, owner=None, dated=None)
    return _page(map(item, found), following)


@api.get("/commissioning", response={200: schemas.Commissioning, **_REFUSALS})
def commissioning(request: Any) -> object:
    """Whether every monitor counts swallows, and what the set-up still lacks."""
    monitors = {seat.monitor.name: seat.connection for seat in request.seats}
    return {
        "commissioned": bool(monitors) and all((one.status or {}).get("commissioned") for one in monitors.values()),
        "missing": progress.missing(request.home.commissioning.store.state, monitors),
    }


@api.get("/erasures", response={200: Page[schemas.Erasure], **_REFUSALS})
def list_erasures(request: Any, filters: Query[Filters]) -> object:
    """What an app that keeps copies must delete. Whatever is older than the home's retention goes unannounced."""

    def item(removal: models.Removal) -> dict[str, Any]:
        return vars(removal) | {"time": rfc3339(removal.time_s)}

    removals = models.Removal.objects.all()
    if filters.resident is not None:
        removals = removals.filter(type="resident", item=str(filters.resident))
    found, following = _rows(request, "erasures", removals, filters, owner=None, dated="time_s", changed="time_s")
    return _page(map(item, found), following)


def _rows(
    request: Any,
    subject: str,
    rows: QuerySet[_Row],
    filters: Filters,
    *,
    owner: str | None = "resident",
    dated: str | None = "start_s",
    changed: str = "changed_s",
) -> tuple[list[_Row], str | None]:
    """Those of one page, and the address of the next."""
    conditions: dict[str, object] = {"id__gt": filters.after}
    if owner and filters.resident is not None:
        conditions[owner] = filters.resident
    for column, test, text in (
        (dated, "gte", filters.from_),
        (dated, "lt", filters.to),
        (changed, "gte", filters.changed_since),
    ):
        if column and text is not None:
            conditions[f"{column}__{test}"] = request.local.parse(text)
    found = list(rows.filter(**conditions).order_by("id")[: filters.limit + 1])
    following = request.GET.copy()
    following["after"] = found[filters.limit - 1].pk if len(found) > filters.limit else 0
    resident = models.Resident.objects.filter(id=filters.resident or 0).first()
    history.note(_who(request), "viewed", f"{subject}, through the API", resident)
    more = len(found) > filters.limit
    return found[: filters.limit], request.build_absolute_uri(f"?{following.urlencode()}") if more else None


def _page(items: Iterable[dict[str, Any]], following: str | None) -> dict[str, Any]:
    return {"items": list(map(_with_time_of_change, items)), "next": following}


def _who(request: Any) -> str:
    return f"app {request.auth.name}"


def _timed(row: models.Timed) -> dict[str, Any]:
    return vars(row) | {"resident": row.resident_id, "monitor": row.monitor_id, "start": rfc3339(row.start_s)}


def _alert(alert: models.Alert) -> dict[str, Any]:
    return _timed(alert) | {"acknowledged": _text(alert.acknowledged_s)}


def _with_time_of_change(item: dict[str, Any]) -> dict[str, Any]:
    return item | {"changed": _text(item.get("changed_s"))}


def _text(time_s: float | None) -> str | None:
    return None if time_s is None else rfc3339(time_s)
