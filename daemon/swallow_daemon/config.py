"""A monitor's configuration: one tree, checked before anything opens. Every key has a default."""

import socket
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from swallow_core.config_file import FilePath, read_config
from swallow_core.settings import Strict
from swallow_daemon.security.addresses import normal_endpoint
from swallow_daemon.site_config import SiteConfig, require_keys
from swallow_export.model.choice import ModelChoice
from swallow_simulator.motion import Script
from swallow_simulator.scene import MAX_SECONDS, Conditions

DEMO_SEED = 900_000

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


class EventsConfig(Strict):
    endpoint: Endpoint = Field("tcp://127.0.0.1:5556", description="Where messages are published")
    replay_endpoint: Endpoint = Field("tcp://127.0.0.1:5557", description="Where stored ones are asked for")
    keys: FilePath | None = Field(None, description="A folder from `swallowd keys`, which turns CURVE on")

    @model_validator(mode="after")
    def _guarded(self) -> "EventsConfig":
        require_keys(self.keys, "events", self.endpoint, self.replay_endpoint)
        return self


class MqttConfig(Strict):
    host: str | None = Field(None, min_length=1, max_length=253, description="The broker. Off unless set")
    port: int | None = Field(None, ge=1, le=65535, description="8883, or 1883 without TLS")
    tls: bool = True
    version: Literal["5", "3.1.1"] = Field("5", description="Under 3.1.1, what a broker refuses is lost in silence")
    ca_file: FilePath | None = Field(None, description="What vouches for the broker; the system's store unless set")
    username: str | None = None
    password_file: FilePath | None = None
    topic: str = Field("swallowd", pattern=r"^[\w-]+(/[\w-]+)*$", description="What each topic starts with")
    acknowledge: bool = Field(False, description="Let whoever may publish to the acknowledge topic clear alerts")
    home_assistant: bool = Field(True, description="Announce the room to Home Assistant")

    @model_validator(mode="after")
    def _guarded(self) -> "MqttConfig":
        if self.host and not self.tls and self.host not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("messages are health data, so a broker on another machine needs tls")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        return self


class Config(SiteConfig, ModelChoice):
    device: str = Field(
        default_factory=socket.gethostname, min_length=1, max_length=100, description="Its name in messages"
    )
    source: SourceConfig = SourceConfig()
    events: EventsConfig = EventsConfig()
    mqtt: MqttConfig = MqttConfig()
    buffer_frames: int = Field(60, ge=4, le=600, description="Frames that may wait before the oldest is dropped")


def load_config(path: Path | None) -> Config:
    return read_config(path, Config)
