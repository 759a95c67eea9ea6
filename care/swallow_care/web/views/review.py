"""Judging depth clips."""

from django.db import transaction
from django.http import HttpResponse

from swallow_care.records import clips
from swallow_care.records.database import NotFoundError
from swallow_care.web.request import Request, done


def next_clip(request: Request) -> HttpResponse:
    waiting = clips.to_review().defer("strip").select_related("resident")
    return request.page("review.html", clip=waiting.first(), count=waiting.count())


@transaction.atomic
def judge(request: Request) -> HttpResponse:
    clips.judge(request.text("clip"), request.text("verdict"))
    return done("/review")


def strip(request: Request, uid: str) -> HttpResponse:
    if not (png := clips.to_review().filter(uid=uid).values_list("strip", flat=True).first()):
        raise NotFoundError("There is no such clip.")
    return HttpResponse(png, "image/png")
