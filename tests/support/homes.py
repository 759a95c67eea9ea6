"""A real home process, and staff at its page."""

import http.cookiejar
import json
import re
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request

import yaml

from helpers import SWALLOWD, eventually
from staging import free_ports

PASSWORD = "a long password"


class Staff:
    """A browser without a screen."""

    def __init__(self, url, tls=None):
        self.url = url
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        self.cookies = http.cookiejar.CookieJar()
        self._opener = urllib.request.build_opener(*handlers, urllib.request.HTTPCookieProcessor(self.cookies))

    def ask(self, path, form=None, **headers):
        body = None if form is None else urllib.parse.urlencode(form).encode()
        try:
            response = self._opener.open(urllib.request.Request(self.url + path, body, headers), timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            self.at = response.url.removeprefix(self.url)
            return response.status, response.read().decode(errors="replace")

    def get(self, path):
        status, text = self.ask(path)
        assert status == 200, text
        return text

    def post(self, path, **form):
        status, text = self.ask(path, form)
        assert status == 200, text
        return text

    def log_in(self, state, name="Manager"):
        """As a manager, as soon as the home lets anyone in."""

        def let_in():
            (state / "setup-code").write_text("code")
            return self.ask("/setup", {"code": "code", "name": name, "password": PASSWORD})[0] == 200 and self.at == "/"

        eventually(let_in)
        return self

    def colleague(self, name, role):
        self.post("/staff", name=name, role=role, password=PASSWORD)
        (other := Staff(self.url)).post("/login", name=name, password=PASSWORD)
        return other

    def form(self, path):
        """The hidden fields that say when its last form was opened."""
        return dict(re.findall(r'name="(once|version)" value="([^"]*)"', self.get(path)))

    def live(self, seat=""):
        return json.loads(self.get(f"/live.json?seat={seat}"))

    def add_resident(self, name, **form):
        self.post("/residents", name=name, consent="Them", **form)
        return int(self.at.rpartition("/")[2])


class HomeProcess:
    def __init__(self, folder, *, patches="", prefix=(), keys=None, listen=None, **settings):
        """`patches` is Python that is run first."""
        folder.mkdir(exist_ok=True)
        self.config, self.state, self._log = folder / "home.yaml", folder / "state", folder / "log"
        http = {"listen": listen or f"127.0.0.1:{free_ports(1)[0]}", "keys": keys}
        self.config.write_text(yaml.safe_dump({"state_dir": "state", "http": http} | settings))
        start = f"from swallow_care.records.database import *; set_up_django()\n{patches}\nimport swallowd.__main__"
        self._command = [*prefix, *([sys.executable, "-c", start] if patches else [SWALLOWD])]
        self.process = None

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*self._command, "home", "--config", self.config], stderr=log)

        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"page is at (\S+)/,", self.log)

        self.url = eventually(announced)[1]
        return self

    @property
    def log(self):
        return self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
        print(self.log[-3000:], file=sys.stderr)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
