"""The Set-up page: what is missing for a pass, the site's models, and the evidence."""

import base64
import threading
from typing import Any

from django.http import HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse

from swallow_care.commissioning import evidence, models, progress
from swallow_care.commissioning.state import Result, SiteModel
from swallow_care.commissioning.store import size_of
from swallow_care.records import history
from swallow_care.records.database import NotFoundError
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError
from swallow_core.labels import pass_rule
from swallow_export.model import archive

PAGE = "/commissioning"

_uploads: dict[str, bytearray] = {}
"""The one that is under way. The HTTP server takes no large body, so a model comes in pieces."""
_uploading = threading.Lock()


def overview(request: Request) -> HttpResponse:
    commissioning = request.home.commissioning
    store, state = commissioning.store, commissioning.store.state
    return request.page(
        "commissioning.html",
        seat=None,
        state=state,
        missing=progress.missing(state, {seat.monitor.name: seat.connection for seat in request.seats}),
        lacking=progress.evidence_lacking(state),
        can_evaluate=progress.can_evaluate(state),
        can_train=progress.can_train(),
        epochs_done=commissioning.jobs.epochs_done,
        problems=commissioning.courier.problems,
        sizes={one.id: sum(map(store.bytes_of, one.rounds)) for one in state.volunteers},
        crop_bytes=size_of(store.cache),
    )


def evaluate(request: Request) -> HttpResponse:
    with request.home.commissioning.store.changing() as state:
        progress.start_evaluation(state, request.now_s)
    history.note(request.who, "added", "a check of the model on volunteers")
    return done(PAGE)


def try_again(request: Request) -> HttpResponse:
    with request.home.commissioning.store.changing() as state:
        if state.needs_training:
            state.problem = ""
        else:
            progress.start_evaluation(state, request.now_s)
    return done(PAGE)


def use(request: Request) -> HttpResponse:
    """The form names the model, so a second press does not switch back."""
    with request.home.commissioning.store.changing() as state:
        model, earlier = state.model(request.number("model")), state.in_use
        if not (model and (model.number == state.used_before or (model.result and model.result.passed))):
            raise UserError("Only a model that has passed, or the one that was in use before, can be put to use.")
        state.put_to_use(model.number)
        state.chosen_by_staff = True
    history.note(request.who, "changed", "the model in use", None, {"Model": (str(earlier or ""), str(model.number))})
    return done(PAGE)


def erase_crops(request: Request) -> HttpResponse:
    request.home.commissioning.erase_crops()
    history.note(request.who, "erased", "the crops of volunteers' recordings")
    return done(PAGE)


def export_for_training(request: Request) -> HttpResponseBase:
    store = request.home.commissioning.store
    if not progress.training_rounds(store.state):
        raise UserError("There are no recordings to train on.")
    history.note(request.who, "exported", "volunteers' recordings, for training")
    headers = {"Content-Disposition": 'attachment; filename="training.zip"'}
    return StreamingHttpResponse(models.training_kit(store), "application/zip", headers=headers)


def import_model(request: Request) -> HttpResponse:
    name, offset, size = request.text("upload"), request.number("offset") or 0, request.number("size") or 0
    if size > archive.MAX_BYTES:
        raise UserError(f"This file is over {archive.MAX_BYTES >> 20} MB, so it is no model.")
    with _uploading:
        if not offset:
            _uploads.clear()
            _uploads[name] = bytearray()
        if name not in _uploads or offset > len(_uploads[name]):
            raise UserError("Part of the file did not arrive. Choose it again.")
        try:
            _uploads[name][offset:] = base64.urlsafe_b64decode(request.text("piece"))
        except ValueError:
            raise UserError("Part of the file is unreadable. Choose it again.") from None
        if len(_uploads[name]) >= size:
            models.bring_in(request.home.commissioning.store, bytes(_uploads.pop(name)), request.now_s)
            history.note(request.who, "added", "a model from another computer")
    return JsonResponse({})


def evidence_page(request: Request) -> HttpResponse:
    model, result = _passed(request)
    figures: dict[str, Any] = {"estimates": evidence.estimates(result), "recalls": evidence.recalls(result)}
    return request.page("evidence.html", seat=None, model=model, result=result, rule=pass_rule, **figures)


def evidence_file(request: Request) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="swallowd-evidence.json"'}
    return JsonResponse(evidence.to_share(*_passed(request)), json_dumps_params={"indent": 1}, headers=headers)


def _passed(request: Request) -> tuple[SiteModel, Result]:
    state = request.home.commissioning.store.state
    model = state.model(request.number("model") or state.in_use)
    if not (model and model.result and model.result.passed):
        raise NotFoundError("That model has no pass from this page.")
    return model, model.result
