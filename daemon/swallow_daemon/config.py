"""The daemon's configuration: one tree, checked before anything opens. Every key has a default."""

import difflib
import ipaddress
import re
import socket
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, Field, ValidationError, ValidationInfo, model_validator

from swallow_core import places
from swallow_core.errors import UserError
from swallow_core.settings import Crop, Detector, Filters, Strict, Window, first_problem
from swallow_export.runtimes import RuntimeName
from swallow_simulator.motion import Script
from swallow_simulator.scene import MAX_SECONDS, Conditions

MAX_BYTES = 64 << 10
DEMO_SEED = 900_000
_CHOICES = ("kind", "script", "conditions", "runtime", "method")  # Keys whose values may be in any letter case.


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser())


def host_and_port(address: str) -> tuple[str, int]:
    """Events are health data and these sockets ask for no credentials, so only loopback will do."""
    match = re.fullmatch(r"\[?([^\[\]]+?)\]?:(\d{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise ValueError("must be an address and a port, as in 127.0.0.1:5556")
    host = "127.0.0.1" if match[1] == "localhost" else match[1]
    if not re.fullmatch(r"[\d.]+|::1", host) or not ipaddress.ip_address(host).is_loopback:
        raise ValueError("must be on loopback, such as 127.0.0.1; other machines reach it through an SSH tunnel")
    return host, int(match[2])


def _address(address: str) -> str:
    host, port = host_and_port(address)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _endpoint(endpoint: str) -> str:
    if re.match(r"ipc://[^@]", endpoint):
        return endpoint
    if not endpoint.startswith("tcp://"):
        raise ValueError("must be like tcp://127.0.0.1:5556 or ipc:///path")
    return "tcp://" + _address(endpoint.removeprefix("tcp://"))


FilePath = Annotated[Path, AfterValidator(_beside_the_file)]
Endpoint = Annotated[str, AfterValidator(_endpoint)]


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
    conditions: Conditions = Field("paper", description="simulator: the paper's set-up, or everything varied")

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


class EventsConfig(Strict):
    endpoint: Endpoint = Field("tcp://127.0.0.1:5556", description="Where messages are published")
    replay_endpoint: Endpoint = Field("tcp://127.0.0.1:5557", description="Where stored ones are asked for")


class HttpConfig(Strict):
    listen: Annotated[str, AfterValidator(_address)] = Field("127.0.0.1:9556", description="/metrics and /healthz")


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
    events: EventsConfig = EventsConfig()
    http: HttpConfig = HttpConfig()
    buffer_frames: int = Field(60, ge=4, le=600, description="Frames that may wait before the oldest is dropped")


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for its field to read, so that a serial such as 012345 is not taken as octal."""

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
