"""Handing over and erasing all that there is of a resident, on the home and on every monitor."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import IO

import zmq

from swallow_care.monitors.remote import OwnJournal, Remote
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import database, history
from swallow_care.records.models import Monitor, Resident
from swallow_care.records.rights import erasures, personal_data, scrubbing
from swallow_core.errors import UserError
from swallow_daemon.home_link.pairing import Link

_AT_ONCE = 16


def export(resident: Resident, file: IO[bytes], local: LocalTime, who: str) -> list[str]:
    """A ZIP file. Returns the monitors whose messages are missing from it, which it also lists."""
    history.note(who, "exported", "all that is stored about a resident", resident)
    selections, missing = personal_data.messages_about(resident, to_hand_over=True), []
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        personal_data.write_records(archive, resident, local)
        with archive.open("messages.jsonl", "w") as lines:
            for monitor in Monitor.objects.filter(uid__in=list(selections)):
                try:
                    with _journal_of(monitor) as journal:
                        for message in journal.find(selections[monitor.uid]):
                            lines.write(json.dumps(message).encode() + b"\n")
                except UserError:
                    missing.append(monitor.name)
        if missing:
            archive.writestr(
                "INCOMPLETE.txt", f"These monitors did not answer, so their messages are missing: {missing}"
            )
    return missing


def erase(resident: Resident, who: str) -> str:
    """Returns what to tell whoever asked."""
    before = erasures.latest_numbers()
    history.note(who, "erased", f"resident {resident.id}")
    personal_data.erase([resident])
    touched = [uid for uid, number in erasures.latest_numbers().items() if number != before.get(uid)]
    waiting = deliver_erasures({uid: before.get(uid, 0) for uid in touched})
    text = "They are erased here. Backups, trained models and what subscribers have received are not."
    if scrubbing.owed():
        text += " Somebody is eating, so the last traces in the file's unused space are cleared later, between meals."
    if waiting:
        text += f" These monitors did not answer, and erase their messages as soon as they do: {', '.join(waiting)}."
    if kept := personal_data.beyond_reach():
        text += f" An admin should delete these files in the state folder, which may hold them: {', '.join(kept)}."
    return text


def deliver_erasures(after: Mapping[str, int]) -> list[str]:
    """Now, to the monitors with these uids. Returns those that did not answer. The service repeats it in any case."""

    def deliver(monitor: Monitor) -> bool:
        try:
            with _journal_of(monitor) as journal:
                selection, number = erasures.pending(monitor.uid, after[monitor.uid])
                while selection:
                    journal.erase(selection)
                    selection, number = erasures.pending(monitor.uid, number)
        except UserError:
            return False
        return True

    monitors = list(Monitor.objects.filter(uid__in=list(after)))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return [monitor.name for monitor, done in zip(monitors, pool.map(deliver, monitors), strict=True) if not done]


@contextmanager
def _journal_of(monitor: Monitor) -> Iterator[Remote | OwnJournal]:
    if monitor.link:
        with zmq.Context() as context, closing(Remote(Link.model_validate(monitor.link), context)) as remote:
            yield remote
    elif monitor.uid == Monitor.OWN:
        yield OwnJournal(database.state_dir())
    else:
        raise UserError(f"{monitor.name} is not paired.")
