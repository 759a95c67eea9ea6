"""Working through the queue. Each channel has a thread of its own, so one that hangs holds up no other."""

import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from django.db import connection, transaction
from django.db.models import Q

from swallow_care.monitors.recorder import Recorder
from swallow_care.notifications import channels, schedule
from swallow_care.records.models import Channel, Delivery
from swallow_core.errors import UserError
from swallow_daemon.site_config import NotificationsConfig

log = logging.getLogger(__name__)

HEARTBEAT = "Heartbeat"

_TURN_S = 0.5
_IDLE_TURN_S = 10.0
_HUNG_S = 60.0


def channel_names(config: NotificationsConfig) -> list[str]:
    names = [name for contact in config.contacts for name in channels.channels_of(contact)]
    return [*names, HEARTBEAT] if config.heartbeat else names


class Notifier:
    def __init__(self, recorder: Recorder, stopping: threading.Event) -> None:
        self.failing: list[str] = []
        """The channels whose last try failed."""
        self._recorder = recorder
        self._stopping = stopping
        self._busy_since_s: dict[str, float] = {}
        self._beat_s = -math.inf
        threading.Thread(target=self._run, name="notifier", daemon=True).start()

    def _run(self) -> None:
        problem = None
        while self._recorder.ready.wait() and not self._stopping.is_set():
            config = self._recorder.config.notifications
            try:
                self._turn(config)
                problem = None
            except Exception as error:  # The queue is kept, and the page shows that nothing is going out.
                if repr(error) != problem:
                    log.error("Notifications cannot be sent: %s", problem := repr(error))
                self.failing = channel_names(config)
            connection.close()  # The recorder may replace the file.
            self._stopping.wait(_TURN_S if channel_names(config) else _IDLE_TURN_S)

    def _turn(self, config: NotificationsConfig) -> None:
        now_s = time.time()
        schedule.queue_what_is_due(config, now_s)
        senders = {name: send for contact in config.contacts for name, send in channels.channels_of(contact).items()}
        waiting = Delivery.objects.exclude(due_s__range=(now_s, now_s + 2 * schedule.retry_after_s(10)))
        waiting = waiting.filter(~Q(event="alert") | Q(alert__acknowledged_s=None))
        for delivery in waiting.select_related("alert__resident", "alert__monitor").order_by("due_s", "id"):
            if delivery.channel not in senders:
                delivery.delete()
            elif self._is_free(delivery.channel):
                notice = schedule.notice_for(delivery, config)
                self._start(delivery.channel, partial(senders[delivery.channel], notice), delivery)
        # A home that cannot record raises no alerts, so its heartbeat must stop.
        beat_is_due = time.monotonic() - self._beat_s >= config.heartbeat_s and not self._recorder.problem
        if config.heartbeat and beat_is_due and self._is_free(HEARTBEAT):
            self._beat_s = time.monotonic()
            self._start(HEARTBEAT, partial(channels.request, "GET", str(config.heartbeat)), None)
        failed = set(Channel.objects.exclude(problem="").values_list("name", flat=True))
        hung = {name for name, since_s in list(self._busy_since_s.items()) if time.monotonic() - since_s > _HUNG_S / 2}
        self.failing = [name for name in channel_names(config) if name in failed | hung]

    def _is_free(self, channel: str) -> bool:
        """A try that never ends is given up on."""
        return time.monotonic() - self._busy_since_s.get(channel, -math.inf) > _HUNG_S

    def _start(self, channel: str, send: Callable[[], object], delivery: Delivery | None) -> None:
        self._busy_since_s[channel] = time.monotonic()
        threading.Thread(target=self._try, args=(channel, send, delivery), name="notification", daemon=True).start()

    def _try(self, channel: str, send: Callable[[], object], delivery: Delivery | None) -> None:
        try:
            send()
            problem = ""
        except (UserError, OSError) as error:
            problem = str(error)
        except Exception as error:  # A service's plug-in may raise any kind, and its text may hold the URL.
            problem = f"It failed with {type(error).__name__}."
        try:
            self._note(channel, problem, delivery)
        except Exception as error:  # It stays in the queue, and so is sent again.
            log.error("A notification's outcome cannot be stored: %r", error)
            self._stopping.wait(_HUNG_S / 2)
        finally:
            connection.close()
            self._busy_since_s.pop(channel, None)

    @staticmethod
    def _note(channel: str, problem: str, delivery: Delivery | None) -> None:
        with transaction.atomic():
            if problem and not Channel.objects.filter(name=channel).exclude(problem="").exists():
                log.error("%s: %s", channel, problem)
            Channel.objects.update_or_create({"tried_s": time.time(), "problem": problem}, name=channel)
            if not delivery:
                return
            queued = Delivery.objects.filter(id=delivery.id)
            if problem:
                queued.update(tries=delivery.tries + 1, due_s=time.time() + schedule.retry_after_s(delivery.tries))
            else:
                queued.delete()
                # The channel is back, so the rest need not wait out their pauses.
                Delivery.objects.filter(channel=channel).update(due_s=time.time())
