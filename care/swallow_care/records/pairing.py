"""The list of monitors: inviting one, taking it in, and removing it."""

import hashlib

from django.db import transaction

from swallow_care.records import models
from swallow_care.records.models import Monitor
from swallow_care.records.seats import SeatRecords
from swallow_core.errors import UserError
from swallow_daemon.home_link.joining import Invitation, JoinRequest
from swallow_daemon.home_link.pairing import Endpoints, Link, new_key_pair
from swallow_daemon.security.keys import HttpKeys

INVITATION_S = 3600.0


def invite(url: str, keys: HttpKeys | None, now_s: float) -> Invitation:
    invitation = Invitation.new(url, keys.certificate_der() if keys else None)
    models.Invitation.objects.create(digest=_digest(invitation.secret), expires_s=now_s + INVITATION_S)
    return invitation


@transaction.atomic
def admit(request: JoinRequest, now_s: float) -> str:
    """Returns the home's public key for this monitor. One that is known already carries on from where it was."""
    if not models.Invitation.objects.filter(digest=_digest(request.secret), expires_s__gt=now_s).delete()[0]:
        raise UserError("This invitation has been used, or is over an hour old. Make a new one.")
    monitors = list(Monitor.objects.all())
    monitor = next((one for one in monitors if set(one.position) & set(request.position)), None)
    namesake = next((one for one in monitors if one != monitor and request.device in (one.name, one.uid)), None)
    if namesake and (monitor or (namesake.link and namesake.position)):
        raise UserError(f"The home has a monitor called {request.device}. Change `device`, or remove that one first.")
    monitor = monitor or namesake or Monitor(uid=request.device)
    public, secret = new_key_pair()
    link = Link(endpoints=Endpoints.at(request.host, request.first_port), secret_key=secret, peer_key=request.key)
    monitor.name = request.device
    monitor.link = link.model_dump()
    monitor.position = request.position | monitor.position
    monitor.save()
    return public


def remove(seat: SeatRecords) -> None:
    """Its meals stay, and so do the erasures that it has not carried out, in case it is paired again."""
    seat.close()
    seat.monitor.link = None
    models.Alert.objects.filter(monitor=seat.monitor, ongoing=True).update(ongoing=False)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
