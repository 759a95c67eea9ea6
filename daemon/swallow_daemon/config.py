"""The daemon's configuration: one tree, checked before anything opens. Every key has a default."""

import difflib
import os
import socket
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import yaml
from pydantic import AfterValidator, Field, ValidationError, ValidationInfo, model_validator

from swallow_core import places
from swallow_core.errors import UserError
from swallow_core.settings import Crop, Detector, Filters, Strict, Window, first_problem
from swallow_daemon.addresses import is_local, normal_address, normal_endpoint
from swallow_export.runtimes import RuntimeName
from swallow_simulator.motion import Script
from swallow_simulator.scene import MAX_SECONDS, Conditions

MAX_BYTES = 64 << 10
DEMO_SEED = 900_000
_CHOICES = ("kind", "script", "conditions", "runtime", "method")  # Keys whose values may be in any letter case.


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("is not a path")
    return Path(info.context or "", os.path.expanduser(path))  # noqa: PTH111 Path's own raises for an unknown user.


FilePath = Annotated[Path, AfterValidator(_beside_the_file)]
Endpoint = Annotated[str, AfterValidator(normal_endpoint)]


class SourceConfig(Strict):
    kind: Literal["realsense", "recording", "simulator"] = "realsense"
    serial: str | None = Field(None, description="realsense: which camera, if there are several")
    width: int = Field(640, ge=16, le=1280, description="realsense: the depth mode's width")
    height: int = Field(480, ge=16, le=800, description="realsense: its height")
    fps: float | None = Field(None, ge=5, le=300, description="realsense and PNG folders: 30 unless set")
    path: FilePath | None = Field(None, description="recording: the file or folder")
    focal_px: float | None = Field(None, description="PNG folders: a D435's unless set")
    baseline_mm: float | None = Field(None, description="PNG folders: 50 unless set")
    depth_unit_m: float | None = Field(None, description="PNG folders: 0.001 unless set")
    loop: bool = Field(False, description="recording and simulator: start again at the end")
    seed: int = Field(DEMO_SEED, ge=0, description="simulator: the person")
    seconds: float | None = Field(None, gt=0, le=MAX_SECONDS, description="simulator: endless unless set")
    script: Script = Field("meal", description="simulator: what the person does")
    conditions: Conditions = Field("paper", description="simulator: the paper's set-up, all varied, or a care home")

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> "SourceConfig":
        keys = {
            "realsense": {"serial", "width", "height", "fps"},
            "recording": {"path", "loop", "fps", "focal_px", "baseline_mm", "depth_unit_m"},
            "simulator": {"seed", "seconds", "script", "conditions", "loop"},
        }
        if stray := sorted(self.model_fields_set - keys[self.kind] - {"kind"}):
            owner = next(kind for kind in keys if stray[0] in keys[kind])
            raise ValueError(f"{stray[0]} goes with `kind: {owner}`, not {self.kind}")
        if self.kind == "recording" and not self.path:
            raise ValueError("a recording needs a path")
        return self


def _require_keys(keys: Path | None, section: str, *addresses: str) -> None:
    """Events are health data."""
    for address in addresses:
        if not keys and not is_local(address):
            raise ValueError(
                f"{address} is beyond loopback, which needs {'CURVE keys' if section == 'events' else 'a credential'}. "
                f"Run `swallowd keys FOLDER`, and set {section}.keys to that folder"
            )


class EventsConfig(Strict):
    endpoint: Endpoint = Field("tcp://127.0.0.1:5556", description="Where messages are published")
    replay_endpoint: Endpoint = Field("tcp://127.0.0.1:5557", description="Where stored ones are asked for")
    keys: FilePath | None = Field(None, description="A folder from `swallowd keys`, which turns CURVE on")

    @model_validator(mode="after")
    def _guarded(self) -> "EventsConfig":
        _require_keys(self.keys, "events", self.endpoint, self.replay_endpoint)
        return self


class HttpConfig(Strict):
    listen: Annotated[str, AfterValidator(normal_address)] = Field(
        "127.0.0.1:9556", description="The web page, /metrics and /healthz"
    )
    keys: FilePath | None = Field(None, description="A folder from `swallowd keys`, which turns on TLS and logins")

    @model_validator(mode="after")
    def _guarded(self) -> "HttpConfig":
        _require_keys(self.keys, "http", self.listen)
        return self


class CareConfig(Strict):
    unassigned_days: float = Field(3, gt=0, description="How long a meal that is credited to nobody is kept")
    clips: bool = Field(False, description="Keep depth clips for review, of residents who have consented")
    clip_days: float = Field(7, gt=0, description="How long a clip waits for review")
    reviewed_clip_days: float = Field(90, gt=0, description="How long a reviewed one is kept for training")


class MqttConfig(Strict):
    host: str | None = Field(None, min_length=1, max_length=253, description="The broker. Off unless set")
    port: int | None = Field(None, ge=1, le=65535, description="8883, or 1883 without TLS")
    tls: bool = True
    version: Literal["5", "3.1.1"] = Field("5", description="Under 3.1.1, what a broker refuses is lost in silence")
    ca_file: FilePath | None = Field(None, description="What vouches for the broker; the system's store unless set")
    username: str | None = None
    password_file: FilePath | None = None
    topic: str = Field("swallowd", pattern=r"^[\w-]+(/[\w-]+)*$", description="What each topic starts with")
    home_assistant: bool = Field(True, description="Announce the room to Home Assistant")

    @model_validator(mode="after")
    def _guarded(self) -> "MqttConfig":
        if self.host and not self.tls and self.host not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("messages are health data, so a broker on another machine needs tls")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        return self


class PipelineConfig(Strict):
    """Changes to the model's own settings. Any change voids its pass until it is evaluated again."""

    filters: Filters = Filters()
    crop: Crop = Crop()
    window: Window = Window()
    detector: Detector = Detector()


class Config(Strict):
    device: str = Field(
        default_factory=socket.gethostname, min_length=1, max_length=100, description="Its name in messages"
    )
    source: SourceConfig = SourceConfig()
    model: FilePath | None = Field(None, description="A model folder; the bundled model unless set")
    runtime: RuntimeName = "auto"
    pipeline: PipelineConfig = PipelineConfig()
    state_dir: FilePath = Field(default_factory=places.state_dir, description="Where the journal is kept")
    retention_days: float = Field(400, gt=0, le=36500, description="How long messages and care records are kept")
    events: EventsConfig = EventsConfig()
    http: HttpConfig = HttpConfig()
    timezone: ZoneInfo | None = Field(None, description="Of pages and reports; the machine's unless set")
    care: CareConfig = CareConfig()
    mqtt: MqttConfig = MqttConfig()
    buffer_frames: int = Field(60, ge=4, le=600, description="Frames that may wait before the oldest is dropped")


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for its field to read, so that a serial such as 012345 is not taken as octal."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few lines of aliases to aliases can stand for gigabytes.
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="put a value that starts with * in quotes", problem_mark=mark)
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"{name} is set twice", problem_mark=key.start_mark)
            seen.add(name)
        # A key with nothing after it keeps its default.
        values = {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}
        return values | {key: values[key].lower() for key in _CHOICES if isinstance(values.get(key), str)}


def load_config(path: Path | None) -> Config:
    """Relative paths in the file start from its folder. Without a file, every key has its default."""
    if path is None:
        return Config()
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES >> 10} kB, too large for a configuration.")
    try:
        return Config.model_validate(yaml.load(content, _Loader) or {}, context=path.parent)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{path} is not YAML text, or is nested too deeply. Save it as UTF-8.") from None
    except ValidationError as error:
        raise UserError(f"{path}: {_explain(error)}") from None


def _explain(error: ValidationError) -> str:
    unknown = next((problem["loc"] for problem in error.errors() if problem["type"] == "extra_forbidden"), None)
    if unknown is None:
        return first_problem(error)
    *parents, key = (str(part) for part in unknown)
    section: Any = Config
    for parent in parents:
        section = section.model_fields[parent].annotation
    close = difflib.get_close_matches(key.lower(), section.model_fields, n=1)
    advice = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(section.model_fields)}."
    return f"{'.'.join([*parents, key])} is not a key. {advice}"
