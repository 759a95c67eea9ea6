"""What a manager looks after: staff, the history, apps and notifications."""

from typing import Any

from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpResponse

from swallow_care.notifications import schedule
from swallow_care.notifications.notifier import channel_names
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import accounts, history, residents
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import Channel, Delivery, Entry, Resident, StaffMember, Token
from swallow_care.records.rights.spreadsheet import table_csv
from swallow_care.web import forms
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError
from swallow_daemon.clock import DAY_S

_ON_A_PAGE, _AT_ONCE = 50, 5000
_EXPORTED = ("id", "time_s", "who", "action", "subject", "resident_id", "blanked", "changes")


def staff(request: Request) -> HttpResponse:
    return request.page("staff.html", members=StaffMember.objects.order_by("-is_active", "folded_name"))


def add_member(request: Request) -> HttpResponse:
    member = accounts.add(request.text("name"), request.text("role"), request.POST.get("password", ""))
    history.note(
        request.who, "added", f"the account of {member.name}", None, forms.changes({}, forms.staff_fields(member))
    )
    return done("/staff?saved=1")


def member(request: Request, number: int) -> HttpResponse:
    return request.page("member.html", member=_member(number))


@transaction.atomic
def change_member(request: Request, number: int) -> HttpResponse:
    member = _member(number)
    before, subject = forms.staff_fields(member), f"the account of {member.name}"
    forms.require_fresh(request, before, Entry.objects.filter(subject=subject))
    accounts.set_role(member, request.text("role"), active=bool(request.text("active")))
    changes = forms.changes(before, forms.staff_fields(member))
    if password := request.POST.get("password"):
        accounts.set_password(member, password)
        member.save()
        changes["Password"] = ("", "a new one")
    if changes:
        history.note(request.who, "changed", subject, None, changes)
    return done("/staff?saved=1")


def entries(request: Request) -> HttpResponse:
    found = _filtered(request).select_related("resident")
    if before := request.number("before"):
        found = found.filter(id__lt=before)
    shown = list(found.order_by("-id")[: _ON_A_PAGE + 1])
    history.note(request.who, "viewed", "the history")
    filters = request.GET.copy()
    filters.pop("before", None)
    values = {"entries": shown[:_ON_A_PAGE], "more": len(shown) > _ON_A_PAGE, "filters": filters.urlencode()}
    return request.page("history.html", 200, residents=residents.everyone(), **values)


def export_entries(request: Request) -> HttpResponse:
    found, parts, last = _filtered(request), [table_csv([("time", "who", "action", "what", "resident", "changes")])], 0
    history.note(request.who, "exported", "the history")
    names = dict(Resident.objects.values_list("id", "name"))
    # Plain rows are quicker to make than whole entries.
    rows = found.order_by("id").values_list(*_EXPORTED, named=True)
    while some := list(rows.filter(id__gt=last)[:_AT_ONCE]):
        parts.append(table_csv(_row(entry, names, request.local) for entry in some).decode("utf-8-sig").encode())
        last = some[-1].id
    headers = {"Content-Disposition": 'attachment; filename="history.csv"'}
    return HttpResponse(b"".join(parts), "text/csv; charset=utf-8", headers=headers)


def apps(request: Request, token: str | None = None) -> HttpResponse:
    return request.page("apps.html", apps=Token.objects.order_by("name"), token=token)


def add_app(request: Request) -> HttpResponse:
    token = accounts.new_token(request.text("name"), request.now_s)
    history.note(request.who, "added", f"a token for the app {residents.one_line(request.text('name'))}")
    return apps(request, token)


def revoke_app(request: Request) -> HttpResponse:
    for token in Token.objects.filter(id=request.number("app") or 0):
        history.note(request.who, "erased", f"a token for the app {token.name}")
        token.delete()
    return done("/apps")


def notifications(request: Request) -> HttpResponse:
    return request.page(
        "notifications.html",
        names=channel_names(request.config.notifications),
        tried={channel.name: channel for channel in Channel.objects.all()},
        waiting=dict(Delivery.objects.values_list("channel").annotate(Count("id"))),
    )


def send_a_test(request: Request) -> HttpResponse:
    if not request.config.notifications.contacts:
        raise UserError("There is no contact to send it to.")
    schedule.queue_a_test(request.config.notifications, request.now_s)
    return done("/notifications")


def _member(number: int) -> StaffMember:
    if not (found := StaffMember.objects.filter(id=number).first()):
        raise NotFoundError("There is no such account.")
    return found


def _filtered(request: Request) -> QuerySet[Entry]:
    found = Entry.objects.all()
    if who := request.text("who"):
        found = found.filter(who__icontains=who)
    if action := request.text("did"):
        found = found.filter(action=action)
    if number := request.number("resident"):
        found = found.filter(resident=number) | found.filter(other=number)
    if first_day := request.text("from"):
        found = found.filter(time_s__gte=request.local.parse(first_day))
    if last_day := request.text("to"):
        following = request.local.at(request.local.parse(last_day) + 1.5 * DAY_S)
        found = found.filter(time_s__lt=request.local.parse(f"{following:%Y-%m-%d}"))
    return found


def _row(entry: Any, names: dict[int, str], local: LocalTime) -> tuple[str, ...]:
    resident = "(erased)" if entry.blanked else names.get(entry.resident_id or 0, "")
    when = local.at(entry.time_s).isoformat(timespec="seconds")
    return when, entry.who, entry.action, entry.subject, resident, history.in_words(entry)
