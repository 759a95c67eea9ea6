import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from fake_nvidia import Status, TensorRt

from helpers import CPU_RUNTIME, swallow_model
from swallow_core.errors import UserError
from swallow_daemon.passes import passes_of
from swallow_export.model.folder import NETWORK, Model
from swallow_export.model.fp16 import to_fp16
from swallow_export.pipeline.engine import Engine
from swallow_export.privacy import import_quietly
from swallow_export.runtimes import open_runtime, tensorrt_engine
from swallow_export.runtimes.base import InferenceError, UnavailableError


@pytest.fixture(scope="module")
def model():
    return Model.load()


@pytest.fixture(scope="module")
def half(model):
    return to_fp16(model.files[NETWORK])


@pytest.fixture
def _no_gpu_libraries(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)


@pytest.fixture
def trt(monkeypatch, tmp_path, model, half, _no_gpu_libraries):
    fake = TensorRt(model)
    monkeypatch.setitem(sys.modules, "tensorrt", fake)
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(runtime=fake.cuda))
    monkeypatch.setattr("swallow_export.model.fp16.to_fp16", lambda network: half)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return fake


@pytest.mark.usefixtures("_no_gpu_libraries")
def test_auto_falls_back_to_the_cpu_but_a_named_runtime_does_not(model):
    assert open_runtime(model).name == CPU_RUNTIME
    for name in ("tensorrt", "onnxruntime-gpu"):
        with pytest.raises(UserError, match="extra"):
            open_runtime(model, name)


def test_scores_that_are_not_numbers_are_fatal(model):
    runtime = open_runtime(model, "openvino")
    runtime._run = lambda inputs: np.array([np.nan])
    with pytest.raises(InferenceError, match="not numbers"):
        runtime(model.known_answer()[0])


def test_the_fp16_graph_is_half_precision_and_gives_the_known_answer(model, half):
    graph = onnx.load_from_string(half).graph
    assert {graph.input[0].type.tensor_type.elem_type, graph.output[0].type.tensor_type.elem_type} == {1}
    assert len(half) < 0.6 * len(model.files[NETWORK])
    inputs, expected = model.known_answer()
    outputs = import_quietly("onnxruntime").InferenceSession(half).run(None, {"input": inputs})[0]
    np.testing.assert_allclose(outputs.ravel(), expected, atol=0.05)


def test_a_real_nvidia_builder_parses_and_builds_the_engine(model):
    rtx = pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX has wheels for x86-64 only")
    logger = rtx.Logger(rtx.Logger.ERROR)
    _builder, network, _parser = tensorrt_engine.parse(rtx, logger, model.files[NETWORK])
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    assert network.get_flag(rtx.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    assert {layer.get_output(0).dtype for layer in layers if layer.type == rtx.LayerType.CONVOLUTION} == {rtx.float16}
    assert tuple(network.get_input(0).shape) == model.settings.input_shape
    assert len(tensorrt_engine.build(rtx, logger, model.files[NETWORK])) > len(model.files[NETWORK]) / 3


def test_the_real_cuda_bindings_have_what_the_stand_in_has(model):
    real = pytest.importorskip("cuda.bindings.runtime", reason="CUDA is for Linux")
    fake = TensorRt(model).cuda
    assert all(hasattr(real, name) for name in dir(fake) if name.startswith("cuda"))
    assert all(hasattr(real.cudaMemcpyKind, name) for name in vars(fake.cudaMemcpyKind))


def test_tensorrt_is_preferred_and_allocates_once(model, trt):
    runtime = open_runtime(model)
    inputs, expected = model.known_answer()
    first, second = runtime(inputs), runtime(inputs * 0)
    assert (runtime.name, runtime.precision, len(trt.cuda.memory)) == ("tensorrt", "fp16", 4)
    np.testing.assert_allclose(first, expected, atol=0.05)
    assert abs(first - second).max() > 1


def test_an_engine_is_built_once_for_each_gpu_and_version_and_again_if_it_is_stale(model, trt, tmp_path):
    builds = []
    for change in (
        lambda: None,
        lambda: None,
        lambda: next(tmp_path.rglob("*.engine")).write_bytes(b"stale"),
        lambda: setattr(trt, "__version__", "11.4.0"),
        lambda: setattr(trt.cuda, "gpu", b"Thor"),
    ):
        change()
        open_runtime(model, "tensorrt")
        builds.append(trt.builds)
    assert builds == [1, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda trt: setattr(trt, "error", 2), "known answer wrong"),
        (lambda trt: setattr(trt, "enqueues", False), "could not run"),
        (lambda trt: setattr(trt, "__version__", "8.6.1"), "too old"),
        (lambda trt: setattr(trt.cuda, "status", Status.cudaErrorNoDevice), "no usable NVIDIA GPU"),
    ],
)
def test_a_tensorrt_that_does_not_work_is_refused_or_passed_over_aloud(model, trt, caplog, fault, message):
    fault(trt)
    with pytest.raises(UserError, match=message):
        open_runtime(model, "tensorrt")
    assert open_runtime(model).name == CPU_RUNTIME
    assert message in caplog.text


def test_a_cuda_error_while_running_is_fatal(model, trt):
    runtime = open_runtime(model, "tensorrt")
    trt.cuda.status = Status.cudaErrorIllegalAddress
    with pytest.raises(InferenceError, match="cudaErrorIllegalAddress"):
        runtime(model.known_answer()[0])


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnxruntime_never_runs_on_the_cpu_in_silence(model, monkeypatch):
    ort = import_quietly("onnxruntime")
    if "CUDAExecutionProvider" in ort.get_available_providers():
        pytest.skip("This needs the CPU build of onnxruntime.")
    with pytest.raises(UserError, match="no CUDA support"):
        open_runtime(model, "onnxruntime-gpu")
    # The GPU build lists CUDA even where it cannot load it.
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(UserError, match="cannot load CUDA"):
        open_runtime(model, "onnxruntime-gpu")
    # With that check fooled too, the rest of our code runs against the real library.
    monkeypatch.setattr(ort.InferenceSession, "get_providers", lambda self: ["CUDAExecutionProvider"])
    assert open_runtime(model, "onnxruntime-gpu").name == "onnxruntime-gpu"


def test_the_runtimes_keep_no_telemetry(tmp_path):
    """With it on, each writes an identifier into the home folder. OpenVINO's is off anyway where CI is set."""
    code = """
import sys
from swallow_export.model.folder import NETWORK, Model
from swallow_export.privacy import import_quietly
from swallow_export.runtimes import open_runtime
open_runtime(Model.load(), "openvino")
import_quietly("onnxruntime").InferenceSession(Model.load().files[NETWORK])
assert sys.modules["openvino_telemetry"] is None
"""
    subprocess.run([sys.executable, "-c", code], env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]}, check=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("captures", [True, False])
def test_windows_run_as_a_cuda_graph_where_one_can_be_captured(model, trt, captures):
    trt.cuda.captures = captures
    runtime, (inputs, expected) = open_runtime(model, "tensorrt"), model.known_answer()
    assert runtime(0 * inputs) != pytest.approx(expected, abs=0.1)
    assert (runtime(inputs), trt.cuda.launches) == (pytest.approx(expected, abs=0.1), 3 * captures)


def test_an_onnxruntime_that_cannot_load_is_a_failure_and_not_an_absence(model, monkeypatch, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('libcudart.so.13: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    with pytest.raises(UserError, match="libcudart") as raised:
        open_runtime(model, "onnxruntime-gpu")
    assert not isinstance(raised.value, UnavailableError)


def test_export_builds_the_engine_that_the_service_then_finds(model, trt, monkeypatch, tmp_path):
    monkeypatch.setattr("swallow_core.places.SERVICE_ENGINES", shared := tmp_path / "shared")
    shared.mkdir()
    assert swallow_model("export", "--tensorrt").exit_code == 0
    monkeypatch.setenv("CACHE_DIRECTORY", f"{tmp_path}/room-12:{shared}")
    open_runtime(model, "tensorrt")
    assert (trt.builds, len(list(shared.iterdir()))) == (1, 1)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert "sudo -u swallowd" in swallow_model("export", "--tensorrt").stdout
    assert trt.builds == 2


def test_the_simulated_pass_carries_over_to_fp16_only_if_it_agrees_with_fp32(model, trt):
    engine = Engine(model, "tensorrt")
    assert (passes_of(engine, "simulated").swallows, passes_of(engine, "live").swallows) == (True, False)
    trt.error = np.full(model.card.network.outputs, 0.06)  # Small enough for the known answer.
    assert not passes_of(Engine(model, "tensorrt"), "simulated").swallows
