"""`swallowd demo`: the real services on simulated meals, with a simulated fortnight in the records."""

import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from swallow_care.policy.local_time import LocalTime
from swallow_care.records import database
from swallow_core.detection.events import Detection
from swallow_core.errors import UserError
from swallow_core.labels.matching import match
from swallow_daemon.capture.live import Paced
from swallow_daemon.config import Config, EventsConfig
from swallow_daemon.home_link.joining import join
from swallow_daemon.messages import Message
from swallow_daemon.security.addresses import listener
from swallow_daemon.service import Service
from swallow_daemon.site_config import CareConfig, HttpConfig
from swallow_daemon.wording import in_words
from swallow_export.model.folder import Model
from swallow_simulator.scene import Scene, Simulation

_STEADY, _DECLINING = [1.0] * 14, [1.0] * 10 + [2.0] * 4
_ANY_PORT = "127.0.0.1:0"


def demo(scene: Scene) -> None:
    """One seat, marked against the simulator's truth."""
    _say(f"A simulated person eats, drinks and talks for {scene.seconds:g} s. The first start compiles, and is slow.")
    simulation, found = Simulation(scene), []
    simulation.warm_up()

    def show(message: Message) -> None:
        if "start_s" in message:
            found.append(Detection(message["start_s"], message["end_s"], message["kind"], message["confidence"]))
        if message["type"] != "alert" and "ended" not in message and (line := in_words(message)):
            _say(line)

    usual = Config()
    with tempfile.TemporaryDirectory(prefix="swallowd-demo-") as state_dir, _furnished(Path(state_dir), 2):
        events = {name: _or_any_port(getattr(usual.events, name)) for name in ("endpoint", "replay_endpoint")}
        http = HttpConfig(listen=_free_address(usual.http.listen))
        config = Config(
            device="demo",
            state_dir=Path(state_dir),
            events=EventsConfig.model_validate(events),
            http=http,
            care=CareConfig(clips=True),
        )
        _say(f"The page is at http://{http.listen}/, with a simulated fortnight. For longer, add --seconds 1800.")
        Service(config, show).run(Paced(simulation))
    matches = match(simulation.labels(), found)
    _say(
        f"Found {len(matches.hits)} of {len(matches.hits) + len(matches.misses)} simulated swallows, "
        f"with {len(matches.false_alarms)} false alarms."
    )


def demo_home(scene: Scene, seats: int) -> None:
    """A home and several monitors, each a process of its own, paired as real ones are."""
    _say(f"{seats} simulated people eat for {scene.seconds:g} s. The first start compiles, and is slow.")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="swallowd-demo-")))
        (folder / "home").mkdir(0o700)
        stack.enter_context(_furnished(folder / "home", seats + 1))
        from swallow_care.records import pairing

        address = _free_address(HttpConfig().listen)
        home = stack.enter_context(
            _started("home", folder / "home", {"http": {"listen": address}, "care": {"clips": True}})
        )
        while "page is at" not in (folder / "home.log").read_text() and home.poll() is None:
            time.sleep(0.1)
        monitors = []
        for number in range(1, seats + 1):
            state_dir = folder / f"seat-{number}"
            join(pairing.invite(f"http://{address}", None, time.time()), state_dir, f"Seat {number}", None, None)
            keys: dict[str, object] = {
                "device": f"Seat {number}",
                "source": {"kind": "simulator", "seed": scene.seed + number - 1, "seconds": scene.seconds},
                "events": dict.fromkeys(("endpoint", "replay_endpoint"), f"tcp://{_ANY_PORT}"),
                "http": {"listen": _ANY_PORT},
            }
            monitors.append(stack.enter_context(_started("run", state_dir, keys)))
        _say(f"The page is at http://{address}/, with a simulated fortnight. For longer, add --seconds 1800.")
        if any([monitor.wait() for monitor in monitors]):  # noqa: C419 Each is waited for.
            raise UserError(
                "A monitor of the demo failed: " + "".join(p.read_text() for p in folder.glob("seat-*.log"))
            )


@contextmanager
def _furnished(state_dir: Path, people: int) -> Iterator[None]:
    """The second resident slows down at the end of the fortnight. Each seat gets a name once someone is seen there."""
    with database.opened(state_dir, create=True):
        from swallow_care.records.models import Site, StaffMember
        from swallow_care.simulated import add_days, simulated_resident

        Site.objects.update(demo=True)
        StaffMember.objects.create(name="Demo", folded_name="demo", role="manager", password="!")
        now_s, model, ended = time.time(), Model.load().id, threading.Event()
        for seed in range(people):
            resident = simulated_resident(f"Simulated {chr(ord('A') + seed)}", model, now_s)
            add_days(resident, _DECLINING if seed == 1 else _STEADY, now_s, LocalTime(), seed)
        thread = threading.Thread(target=_name_the_seats, args=[people - 1, ended], daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


def _name_the_seats(seats: int, ended: threading.Event) -> None:
    from django.db import connection

    from swallow_care.records import residents
    from swallow_care.records.models import Sitting
    from swallow_care.records.seats import seat_records

    named: set[int] = set()
    while len(named) < seats and not ended.wait(0.3):
        for number in set(Sitting.objects.values_list("monitor", flat=True)) - named:
            with suppress(UserError), seat_records(number, LocalTime(), time.time()) as seat:
                seat.name(residents.everyone()[number - 1])
                named.add(number)
    connection.close()


@contextmanager
def _started(command: str, state_dir: Path, keys: dict[str, object]) -> Iterator["subprocess.Popen[bytes]"]:
    (path := state_dir.with_suffix(".yaml")).write_text(json.dumps(keys | {"state_dir": str(state_dir)}))
    arguments = [sys.executable, "-m", "swallowd", command, "--config", str(path)]
    with path.with_suffix(".log").open("w") as log, subprocess.Popen(arguments, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()


def _say(line: str) -> None:
    print(line, flush=True)


def _or_any_port(address: str) -> str:
    """The usual port, unless a real service has it."""
    try:
        listener(address.removeprefix("tcp://")).close()
    except OSError:
        return f"{address.rpartition(':')[0]}:0"
    return address


def _free_address(usual: str) -> str:
    with listener(_or_any_port(usual)) as free:
        return "{}:{}".format(*free.getsockname())
