"""A configuration with all that it names loaded and checked, so that a bad one is known before anything changes."""

import ctypes
import gc
import sys
from dataclasses import dataclass

from swallow_core.errors import UserError
from swallow_core.realsense import load_sdk
from swallow_daemon.capture.live import LiveSource
from swallow_daemon.capture.sources import open_source
from swallow_daemon.config import Config
from swallow_daemon.outputs.mqtt.connection import Broker
from swallow_daemon.passes import Passes, logged_passes
from swallow_daemon.security.keys import CurveKeys, HttpKeys
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
from swallow_export.runtimes import RuntimeName


@dataclass(frozen=True)
class Prepared:
    config: Config
    curve_keys: CurveKeys | None
    http_keys: HttpKeys | None
    broker: Broker | None
    source: LiveSource
    engine: Engine
    passes: Passes

    @classmethod
    def first(cls, config: Config, source: LiveSource | None = None) -> "Prepared":
        keys = _keys(config)
        source = source or open_source(config.source, config.state_dir)
        model = config.load_model(config.state_dir)
        engine = _warm(model, config.runtime_for(model))
        return cls(config, *keys, source, engine, logged_passes(engine, source.input))

    def changed_to(self, config: Config) -> "Prepared":
        """The source and the engine are kept where they still fit."""
        old, keys, source, engine = self.config, _keys(config), self.source, self.engine
        if config.state_dir.resolve() != old.state_dir.resolve():
            raise UserError("state_dir can only be changed by a restart.")
        if (config.source, config.buffer_frames) != (old.source, old.buffer_frames):
            source = open_source(config.source, config.state_dir)
            if config.source.kind == "realsense" != old.source.kind:
                load_sdk()  # Its absence would otherwise end the daemon later.
        if (model := config.load_model(config.state_dir)) != engine.model or config.runtime != old.runtime:
            engine = _warm(model, config.runtime_for(model))
        same = engine is self.engine and source.input == self.source.input
        return Prepared(config, *keys, source, engine, self.passes if same else logged_passes(engine, source.input))


def _keys(config: Config) -> tuple[CurveKeys | None, HttpKeys | None, Broker | None]:
    events, http = config.events.keys, config.http.keys
    curve = CurveKeys.of_server(events) if events else None
    return curve, HttpKeys.load(http) if http else None, Broker.load(config.mqtt)


def _warm(model: Model, runtime: RuntimeName) -> Engine:
    # Numba loads SciPy's BLAS wherever it is installed. That takes 30 MB, and no kernel uses it.
    hidden = sys.modules.setdefault("scipy.linalg", None) is None  # type: ignore[arg-type]
    try:
        engine = Engine(model, runtime)
        engine.warm_up()
    finally:
        if hidden:
            del sys.modules["scipy.linalg"]
    # Compiling leaves tens of megabytes free, which glibc would otherwise keep.
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    return engine
