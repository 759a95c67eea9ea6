"""Judging depth clips."""

from django.db import transaction
from django.http import HttpResponse

from swallow_care.records import clips, history
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import Clip
from swallow_care.web.request import Request, done


def next_clip(request: Request) -> HttpResponse:
    waiting = clips.to_review().defer("strip").select_related("resident")
    clip = waiting.filter(uid=request.text("clip")).first() or waiting.first()
    last = Clip.objects.filter(uid=request.text("judged")).exclude(verdict="").defer("strip").first()
    return request.page("review.html", clip=clip, count=waiting.count(), last=last)


@transaction.atomic
def judge(request: Request) -> HttpResponse:
    uid, verdict = request.text("clip"), request.text("verdict")
    earlier = Clip.objects.filter(uid=uid).values_list("verdict", flat=True).first() or ""
    clip = clips.judge(uid, verdict)
    if verdict != earlier:
        history.note(request.who, "changed", "a clip", clip.resident, {"Verdict": (earlier, verdict)})
    return done(f"/review?judged={uid}" if verdict else f"/review?clip={uid}")


def strip(request: Request, uid: str) -> HttpResponse:
    if not (clip := clips.to_review().filter(uid=uid, strip__isnull=False).first()):
        raise NotFoundError("There is no such clip.")
    history.note(request.who, "viewed", "a clip", clip.resident)
    return HttpResponse(clip.strip, "image/png")
