"""Building TensorRT engines on the machine that runs them, and keeping them. For TensorRT 10.3 to 11."""

import hashlib
import logging
from pathlib import Path
from typing import Any

from swallow_core import atomic
from swallow_core.errors import UserError

log = logging.getLogger(__name__)

_BUILD_VERSION = 1  # Raise it when the FP16 conversion or the options below change.
_WORKSPACE_BYTES = 512 << 20


def parse(trt: Any, logger: Any, network: bytes) -> tuple[Any, Any, Any]:
    """A builder, the strongly typed FP16 network, and the parser that owns its weights."""
    try:
        from swallow_export.model.fp16 import to_fp16
    except ImportError as error:
        raise UserError(f"{error}. Install swallowd with a tensorrt extra.") from None
    builder = trt.Builder(logger)
    definition = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(definition, logger)
    if not parser.parse(to_fp16(network)):
        raise UserError(f"TensorRT cannot parse the network: {parser.get_error(0)}")
    return builder, definition, parser


def build(trt: Any, logger: Any, network: bytes) -> bytes:
    builder, definition, _parser = parse(trt, logger, network)
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    plan = builder.build_serialized_network(definition, config)
    if plan is None:
        raise UserError("TensorRT cannot build an engine; its own messages above say why.")
    return bytes(plan)


def load_engine(trt: Any, runtime: Any, logger: Any, network: bytes, *, gpu: str, cache_dir: Path) -> Any:
    """An engine is tied to its GPU and TensorRT's version, and the only sure test of one is to load it."""
    key = hashlib.sha256(network + f"{trt.__version__} {gpu} {_BUILD_VERSION}".encode()).hexdigest()
    path = cache_dir / f"{key[:32]}.engine"
    if path.exists():
        if (engine := runtime.deserialize_cuda_engine(path.read_bytes())) is not None:
            return engine
        log.warning("The cached TensorRT engine does not load.")
    log.warning("Building a TensorRT engine for %s. This can take minutes, and is done once.", gpu)
    plan = build(trt, logger, network)
    if (engine := runtime.deserialize_cuda_engine(plan)) is None:
        raise UserError("TensorRT cannot load the engine that it built.")
    # An engine is executable code, so nobody else may write here.
    cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    atomic.write(path, plan)
    return engine
