"""When the throat was watched and when it was not, worked out from the stored changes of state."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from tabulate import tabulate

from swallow_core.errors import UserError
from swallow_daemon import state_folder
from swallow_daemon.clock import EARLIEST_S, Moment, seconds_between
from swallow_daemon.journal import database
from swallow_daemon.journal.file import FORMAT, NAME, last_alive

_LISTED_FROM_S = 60
_SILENT_S = 8  # A daemon that runs notes so more often than this.


@dataclass(frozen=True)
class Span:
    state: str
    """A status's, or `down` while the daemon was not running, the machine slept or nothing could be stored."""
    start_s: float
    seconds: float | None
    """None for an outage across which the wall clock cannot be believed."""
    detail: str | None = None


def history(state_dir: Path, since_s: float, now_s: float) -> list[Span]:
    """Oldest first, from the span that holds `since_s`."""
    if not (path := state_dir / NAME).exists():
        raise UserError(f"There is no journal in {state_dir}. Give the daemon's --config, and run as its user.")
    database.refuse_newer(path, FORMAT)
    spans = []
    for span in _newest_first(path, now_s, running=state_folder.in_use(state_dir)):
        spans.append(span)
        if EARLIEST_S < span.start_s <= since_s:
            break
    return spans[::-1]


def _newest_first(path: Path, now_s: float, *, running: bool) -> Iterator[Span]:
    with database.named_errors(path), database.reading(path) as db:
        if not (end := last_alive(db)):
            return
        if not running or now_s - end.wall_s > _SILENT_S:
            yield Span("down", end.wall_s, seconds_between(end.wall_s, now_s))
        correction_s = 0.0
        for (body,) in db.execute(
            "SELECT body FROM messages WHERE json_extract(body, '$.type') = 'status' ORDER BY seq DESC"
        ):
            status = json.loads(body)
            start = Moment.of(status)
            yield Span(status["state"], start.wall_s + correction_s, end.clock_s - start.clock_s, status["detail"])
            end, resumed_s = start, start.wall_s + correction_s
            # What the clock was stepped to is taken as right, back to the start of that run.
            correction_s += status.get("clock_step_s", 0)
            if gap := status.get("gap"):
                end = Moment.of(gap)
                if status["state"] == "starting":
                    correction_s = 0.0
                yield Span("down", end.wall_s + correction_s, seconds_between(end.wall_s + correction_s, resumed_s))


def describe(spans: list[Span]) -> str:
    def length(seconds: float | None) -> str:
        return "unknown" if seconds is None else str(timedelta(seconds=round(seconds)))

    def local(wall_s: float) -> str:
        return f"{datetime.fromtimestamp(wall_s).astimezone():%Y-%m-%d %H:%M:%S %Z}"

    if not spans:
        return "The journal is empty, so nothing is known."
    totals: dict[str, float] = defaultdict(float)
    for span in spans:
        totals[span.state] += span.seconds or 0
    unwatched = [
        [local(span.start_s), length(span.seconds), span.state, span.detail]
        for span in spans
        if span.state == "down" or (span.state != "watching" and (span.seconds or 0) >= _LISTED_FROM_S)
    ]
    return "\n\n".join(
        [
            tabulate(unwatched, ["Not watched from", "For", "State", "Cause"]),
            tabulate([[state, length(seconds)] for state, seconds in totals.items()], ["State", "In all"]),
            f"Counted from {local(spans[0].start_s)}.",
        ]
    )
