"""Time and memory to read a 240 s phantom study at 1024x1024, and the full-size networks beside PyTorch.

Usage: python benchmarks/vfss.py
"""

import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import pydicom
import torch

from swallow_export.runtimes.openvino import OpenVino
from swallow_training.fitting.onnx_export import to_onnx
from swallow_training.tables import table
from swallow_vfss.learning import networks
from swallow_vfss.model import SETTINGS
from swallow_vfss.phantom.saving import save_frames
from swallow_vfss.phantom.study import Phantom

SECONDS, FPS, SIDE_PX = 240, 30, 1024


def long_study(swallow, path):
    """One swallow, over and over."""
    frames = itertools.islice(itertools.cycle(swallow), SECONDS * FPS)
    if path.suffix != ".dcm":
        return save_frames(frames, FPS, path)
    save_frames(swallow[:2], FPS, path)
    header = pydicom.dcmread(path, stop_before_pixels=True)
    # JPEG, since an uncompressed study this long is over DICOM's limit of 4 GB.
    header.NumberOfFrames, header.file_meta.TransferSyntaxUID = SECONDS * FPS, pydicom.uid.JPEGBaseline8Bit
    coded = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in swallow]
    header.PixelData = pydicom.encaps.encapsulate(list(itertools.islice(itertools.cycle(coded), SECONDS * FPS)))
    header["PixelData"].VR = "OB"
    return header.save_as(path)


def read(path):
    began_s, peak = time.perf_counter(), 0
    command = [Path(sys.executable).with_name("swallow-vfss"), "read", path, "--json", "--report", path.parent]
    with tempfile.TemporaryFile() as output, psutil.Popen(command, stdout=output) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        taken_s, cpu_s = time.perf_counter() - began_s, sum(process.cpu_times()[:2])
        output.seek(0)
        result = json.load(output)
    return [path.suffix, result["frames"], len(result["peaks"]), round(taken_s), round(cpu_s), round(peak / 1e6)]


def full_size():
    torch.set_num_threads(1)
    for name, side in (("unet", SETTINGS["full"].spine_px), ("xception", SETTINGS["full"].roi_px)):
        layers = 1 if name == "unet" else SETTINGS["full"].layers
        network = (networks.unet("full") if name == "unet" else networks.xception("full", layers)).eval()
        picture = np.random.default_rng(0).standard_normal((1, layers, side, side), np.float32)
        content, expected = to_onnx(network, picture)
        runtime, taken_s = OpenVino(content), np.zeros((5, 2))
        for times_s in taken_s:
            for index, run in enumerate((lambda: network(torch.from_numpy(picture)), lambda: runtime(picture))):  # noqa: B023
                began_s = time.process_time()
                with torch.inference_mode():
                    run()
                times_s[index] = time.process_time() - began_s
        theirs, ours = 1000 * np.median(taken_s, axis=0)
        yield [name, round(theirs), round(ours), theirs / ours, f"{np.abs(runtime(picture) - expected).max():.0e}"]


if __name__ == "__main__":
    phantom = Phantom(700_001, seconds=4, side_px=SIDE_PX)
    swallow = [phantom.frame(int(index * phantom.fps / FPS)) for index in range(4 * FPS)]
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name, f"long.{suffix}") for suffix in ("avi", "dcm")]
        for path in paths:
            long_study(swallow, path)
        print(
            table(["Format", "Frames", "Peaks", "Elapsed, s", "CPU, s", "Memory, MB"], [read(path) for path in paths])
        )
    print(table(["Full size", "PyTorch, ms", "OpenVINO, ms", "Ratio", "Largest difference"], list(full_size())))
