import os
import shutil
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers import MEAL
from staging import Stage, prepare_frames
from swallow_care.records.database import opened, set_up_django
from swallow_core.errors import UserError
from swallow_core.realsense import load_sdk
from swallow_export.model.folder import BUNDLED, Model
from swallow_export.pipeline.engine import Engine
from swallow_simulator.scene import Scene
from swallow_training.data.simulating import recording_path, write_scene

set_up_django()


def pytest_addoption(parser):
    parser.addoption("--disturbed-runs", type=int, default=20, help="How many scripted meals are disturbed.")
    parser.addoption("--kills", type=int, default=8, help="How often the daemon is killed.")
    parser.addoption("--require-system", action="store_true", help="Fail, not skip, without a system package.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"stage", "device"} & set(item.fixturenames):
            item.add_marker("live")
    # The longest go first, so that no worker is left with one at the end.
    longest = ("test_browser", "test_install", "test_no_network")
    items.sort(key=lambda item: item.path.stem not in longest)


@pytest.fixture(scope="session")
def lacking(request):
    return pytest.fail if request.config.getoption("--require-system") else pytest.skip


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name)))
        yield


@pytest.fixture(scope="session")
def rs(lacking):
    try:
        return load_sdk()
    except UserError as error:
        lacking(str(error))


@pytest.fixture(scope="session")
def program(lacking):
    def find(name, package=None):
        return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or lacking(f"Install {package or name}.")

    return find


@pytest.fixture(scope="session")
def frames_file(tmp_path_factory):
    return prepare_frames(tmp_path_factory.mktemp("frames"), [Scene(800_001, 8, conditions="paper")])


@pytest.fixture
def stage(tmp_path, frames_file):
    return Stage(tmp_path, frames_file)


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("SWALLOWD_SAMPLES"):
        pytest.skip("Set SWALLOWD_SAMPLES to the real sample files; docs/development.md lists them.")
    return Path(os.environ["SWALLOWD_SAMPLES"])


@pytest.fixture(scope="session")
def engine():
    return Engine(Model.load(), "auto")


@pytest.fixture
def model_copy(tmp_path):
    return shutil.copytree(BUNDLED, tmp_path / "model")


@pytest.fixture(scope="session")
def meal(tmp_path_factory):
    """A short simulated recording with its label table beside it."""
    folder = tmp_path_factory.mktemp("meal")
    write_scene(folder, MEAL)
    return recording_path(folder, MEAL)


@pytest.fixture
def records(tmp_path):
    """Empty care records, which are this process's until the test ends."""
    (tmp_path / "state").mkdir(0o700, exist_ok=True)
    with opened(tmp_path / "state", create=True):
        yield tmp_path / "state"


@pytest.fixture
def device(program, monkeypatch):
    from browsing import devices

    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop in the test's thread.
    with devices(program("chromium")) as new:
        yield new


@pytest.fixture
def file_browser(device):
    """Opens a folder's index.html."""
    with ExitStack() as stack:

        def show(folder):
            server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
            threading.Thread(target=stack.enter_context(server).serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            (page := device()).goto(f"http://127.0.0.1:{server.server_port}/index.html")
            return page

        yield show
