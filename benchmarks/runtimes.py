"""Each runtime that works on this machine, beside PyTorch eager and torch.compile on its GPU, or else its CPU.

Usage: python benchmarks/runtimes.py [--no-compile]

Each call takes a window from the host's memory and returns its scores there, as in the daemon.
"""

import sys
import time
from functools import partial

import numpy as np
import torch

from swallow_core.errors import UserError
from swallow_export.model.card import NetworkSpec
from swallow_export.model.folder import NETWORK, Model
from swallow_export.runtimes import NumbaX3d, OnnxRuntimeGpu, OpenVino, TensorRt
from swallow_training.data import clips
from swallow_training.fitting.onnx_export import load_weights, to_onnx
from swallow_training.networks import build_network
from swallow_training.tables import table

ROUNDS, WARM_UP = 20, 3


def networks():
    model = Model.load()
    bundled = build_network(model.card.network, frames=8, size_px=model.settings.encoding.size_px)
    load_weights(bundled, model.files[NETWORK])
    yield "The bundled network", bundled, model.known_answer()[0]
    spec = NetworkSpec(architecture="x3d", classes=clips.CLASSES, timing=False)
    window = np.random.default_rng(0).random((1, 1, 8, 224, 224), np.float32)
    yield "The paper's X3D, untrained", build_network(spec, frames=8, size_px=224), window


@torch.inference_mode()
def in_pytorch(network, device, window):
    return network(torch.from_numpy(window).to(device)).cpu().numpy().ravel()


def main():
    torch.set_num_threads(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"PyTorch runs on {torch.cuda.get_device_name() if device == 'cuda' else 'the CPU'}.")
    for title, network, window in networks():
        content, expected = to_onnx(network, window)
        runners = {"PyTorch eager": partial(in_pytorch, network.to(device), device)}
        if "--no-compile" not in sys.argv:
            runners["torch.compile"] = partial(in_pytorch, torch.compile(network), device)
        for kind in (TensorRt, OnnxRuntimeGpu, NumbaX3d, OpenVino):
            try:
                runners[f"{kind.name} ({kind.arithmetic})"] = kind(content)
            except UserError as error:
                print(f"{kind.name} did not run: {error}")
        spent = {name: [] for name in runners}
        for _ in range(WARM_UP + ROUNDS):
            for name, run in runners.items():
                began = time.perf_counter(), time.process_time()
                run(window)
                spent[name].append(np.subtract((time.perf_counter(), time.process_time()), began))
        medians = {name: 1000 * np.median(times[WARM_UP:], axis=0) for name, times in spent.items()}
        rows = [
            [
                name,
                *medians[name],
                medians["PyTorch eager"][0] / medians[name][0],
                f"{np.abs(run(window) - expected).max():.0e}",
            ]
            for name, run in runners.items()
        ]
        print(table([title, "Elapsed, ms", "CPU, ms", "Times eager's speed", "Off from FP32 by"], rows), end="\n\n")


if __name__ == "__main__":
    main()
