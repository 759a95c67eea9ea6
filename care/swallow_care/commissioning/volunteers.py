"""What staff do with volunteers: their consent, their recordings and the marks on them."""

import hashlib
import hmac
import math
from collections.abc import Sequence
from itertools import pairwise

from swallow_care.commissioning.state import Round, State, Volunteer
from swallow_care.commissioning.store import Store
from swallow_care.monitors.connection import Connection
from swallow_care.records.residents import LONGEST_NAME, one_line
from swallow_core.errors import UserError
from swallow_core.labels import protocol
from swallow_core.recordings.room import require_room

MOST_VOLUNTEERS, MOST_ROUNDS = 100, 20

_LONGEST_CONSENT = 300
_MOST_MARKS = 200


def add(state: State, name: str, consent: str, now_s: float) -> Volunteer:
    name, consent = one_line(name), one_line(consent)
    if not (0 < len(name) <= LONGEST_NAME and 0 < len(consent) <= _LONGEST_CONSENT):
        raise UserError(
            f"Give a pseudonym of up to {LONGEST_NAME} characters, and say in up to {_LONGEST_CONSENT} where their "
            "consent is filed."
        )
    volunteer_id = hmac.new(state.salt.encode(), name.casefold().encode(), hashlib.sha256).hexdigest()[:32]
    if any(one.id == volunteer_id for one in state.volunteers):
        raise UserError(f"{name} is a volunteer already.")
    if len(state.volunteers) >= MOST_VOLUNTEERS:
        raise UserError(f"There are {MOST_VOLUNTEERS} volunteers already. Erase some first.")
    state.volunteers.append(volunteer := Volunteer(id=volunteer_id, name=name, consent=consent, consent_s=now_s))
    return volunteer


def record(store: Store, volunteer_id: str, monitor: Connection, now_s: float, *, same_disk: bool) -> Round:
    """The round is stored first, so that nothing is recorded that the page does not list."""
    source = (monitor.status or {}).get("input")
    if not monitor.live:
        raise UserError("The monitor is not answering. Check its power and the network.")
    if source == "recording":
        raise UserError("This monitor is playing a recording. Volunteers need its camera.")
    # It is on the monitor's disk until the home has a whole copy.
    require_room(store.folder.parent, monitor.remote.set_up().round_bytes * (2 if same_disk else 1))
    new = Round(monitor=monitor.uid, started_s=now_s, simulated=source == "simulated")
    with store.changing() as state:
        volunteer = state.volunteer(volunteer_id)
        if any(one.simulated != new.simulated for _, one in state.rounds):
            raise UserError("Simulated and real recordings cannot be mixed. Erase the earlier ones first.")
        if len(volunteer.rounds) >= MOST_ROUNDS:
            raise UserError(f"They have {MOST_ROUNDS} recordings already. Erase some first.")
        volunteer.rounds.append(new)
    try:
        monitor.remote.record(new.id)
    except UserError:
        with store.changing() as state:
            forget(state, [new.id])
        raise
    return new


def press(state: State, round_id: str, time_s: float, *, undo: bool) -> None:
    """The observer's button. A press may come late, or twice, after the page has lost touch."""
    _, one = state.round(round_id)
    if one.stage == "marked" or len(one.marks_s) >= _MOST_MARKS:
        return
    if undo:
        one.marks_s = [mark_s for mark_s in one.marks_s if mark_s != round(time_s, 2)]
    elif 0 <= time_s < (one.seconds or protocol.ROUND_S):
        one.marks_s = protocol.with_press(one.marks_s, round(time_s, 2))


def set_marks(state: State, round_id: str, marks_s: Sequence[float], before_s: Sequence[float], *, done: bool) -> None:
    """`before_s` are those that the page last had from us."""
    _, one = state.round(round_id)
    marks_s = sorted(round(mark_s, 2) for mark_s in marks_s)
    if one.stage not in ("to mark", "marked"):
        raise UserError("This recording is not ready to be marked.")
    if marks_s != one.marks_s:
        if state.is_evidence(one):
            raise UserError("This recording is being used as it was marked, so its marks cannot be changed.")
        if sorted(before_s) != one.marks_s:
            raise UserError("Someone else has changed these marks. Open the page again to see theirs.")
        if len(marks_s) > _MOST_MARKS or not all(math.isfinite(s) and 0 <= s <= one.seconds for s in marks_s):
            raise UserError("A mark lies outside the recording, or there are too many.")
        if any(later - earlier < 0.1 for earlier, later in pairwise(marks_s)):
            raise UserError("Two marks are in the same place. Remove one.")
        one.marks_s, one.stage = marks_s, "to mark"
        state.too_little = None
    if done:
        one.stage = "marked"


def forget(state: State, round_ids: Sequence[str]) -> None:
    """A job that uses one of them is given up, or started again without it."""
    for volunteer in state.volunteers:
        volunteer.rounds = [one for one in volunteer.rounds if one.id not in round_ids]
    state.erasures += 1
    state.too_little = None
    if state.job and set(state.job.rounds) & set(round_ids):
        state.job = None
