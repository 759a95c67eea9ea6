"""Turning stored meals and alerts into messages. A crash may repeat one, but loses none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from swallow_daemon.care.alerts import alerts
from swallow_daemon.care.ledger import Job, Ledger
from swallow_daemon.care.store import Meal, Store
from swallow_daemon.clock import rfc3339
from swallow_daemon.journal.outbox import Receipt
from swallow_daemon.messages import Message


@dataclass(frozen=True)
class Unpublished:
    type: str
    fields: Message
    mark_published: Job


def unpublished(store: Store) -> Iterator[Unpublished]:
    for meal in store.meals("stage != 'published' AND stage = 'ended' LIMIT 100"):
        resident = store.resident(meal.resident) if meal.resident else None
        fields = {
            "meal": meal.id,
            "input": meal.input,
            "resident": resident and resident.name,
            "verified": bool(resident and resident.verified_model == meal.model),
            "start": rfc3339(meal.start_s),
            "model": meal.model,
        }
        yield Unpublished("meal", fields | vars(meal.figures), partial(_mark_meal, meal))
    for alert in reversed(alerts(store, "NOT published")):
        fields = {"alert": alert["id"], "rule": alert["kind"], "resident": alert["name"], "text": alert["text"]}
        if alert["simulated"]:
            fields["input"] = "simulated"
        yield Unpublished("alert", fields, partial(_mark_alert, alert["id"]))


def _mark_meal(meal: Meal, store: Store) -> None:
    """If it has been changed meanwhile, it goes out again."""
    store.write(
        "UPDATE meals SET stage = 'published' WHERE id = ? AND resident IS ? AND start_s = ? "
        "AND json_extract(figures, '$.duration_s') = ?",
        *(meal.id, meal.resident, meal.start_s, meal.figures.duration_s),
    )


def _mark_alert(number: int, store: Store) -> None:
    store.write("UPDATE alerts SET published = 1 WHERE id = ?", number)


class Publisher:
    """A record counts as published once its message is in the journal, and is not sent again meanwhile."""

    def __init__(self) -> None:
        self._sent: dict[object, tuple[Receipt, Job]] = {}

    def send(self, records: list[Unpublished], publish: Callable[..., Receipt]) -> None:
        for record in records:
            if (key := record.fields[record.type]) not in self._sent:
                self._sent[key] = publish(record.type, **record.fields), record.mark_published

    def mark_stored(self, ledger: Ledger) -> None:
        """Call it just before asking the ledger what is unpublished."""
        for key, (receipt, mark_published) in list(self._sent.items()):
            if receipt.stored:
                ledger.must(mark_published)
                del self._sent[key]
