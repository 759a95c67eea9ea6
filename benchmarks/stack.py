"""CPU time for each second of video: the paper's stack and the best off-the-shelf parts beside the real daemon.

Usage: python benchmarks/stack.py [ROUNDS]

All take the same prepared 640x480 frames through the SDK's software device, and decide five times a second. They
take turns. The daemon runs in real time, in a clean environment. Its camera process counts too, less the
thread that feeds the SDK in the camera's place.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path

import numpy as np
import psutil
import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from acts import dine
from helpers import SWALLOWD, eventually
from sdk_reference import SdkChain
from staging import Stage, hearing
from swallow_export.model.card import Card, NetworkSpec
from swallow_export.model.folder import FINDER, NETWORK, Model, save_model, sha256
from swallow_export.privacy import import_quietly
from swallow_simulator.scene import Scene, Simulation
from swallow_training.data import clips
from swallow_training.fitting.onnx_export import network_files
from swallow_training.fitting.recipes import RECIPES
from swallow_training.networks import build_network
from swallow_training.tables import table

SECONDS, FPS, SEED = 10, 30, 700_004
STAGES = ("finder", "filters", "crop", "window", "network")


def papers_model(folder):
    """The paper's X3D and input. Its weights are untrained, which costs the same."""
    spec = NetworkSpec(architecture="x3d", classes=clips.CLASSES, timing=False)
    network, settings = build_network(spec, frames=8, size_px=224), RECIPES["paper"].settings
    files = {FINDER: Model.load().files[FINDER]} | network_files(network, torch.rand(settings.input_shape))
    hashes = {name: sha256(content) for name, content in files.items()}
    card = Card(name="paper", network=spec, settings=settings, typical_swallow_s=1.25, sha256=hashes, training=[])
    save_model(folder, card, files)
    return network, files[NETWORK]


def baseline(frames, networks):
    """The SDK's filters and the paper's crop, which both baselines share, and each one's network."""
    chain, crops, spent = SdkChain(width=640, height=480), deque(maxlen=48), Counter()
    for index, depth in enumerate(frames):
        marks = [time.process_time()]
        filtered = chain.apply(depth)
        marks.append(time.process_time())
        near = (filtered > 0) & (filtered <= 600)
        y, x = (int(np.average(np.arange(near.shape[axis]), weights=near.sum(1 - axis) + 1e-9)) for axis in (0, 1))
        y, x = np.clip(y, 168, 424), np.clip(x, 112, 528)
        crops.append((filtered * near)[y - 168 : y + 56, x - 112 : x + 112] / np.float32(600))
        marks.append(time.process_time())
        spent.update(dict(zip(("filters", "crop"), np.diff(marks), strict=True)))
        for name, network in networks.items() if index % (FPS // 5) == 0 else ():
            began_s = time.process_time()
            network(np.stack([crops[len(crops) * part // 8] for part in range(8)])[None, None])
            spent[name] += time.process_time() - began_s
    return {name: 1000 * seconds * FPS / len(frames) for name, seconds in spent.items()}


def cpu_s(process):
    """To the nanosecond, where the usual count is in ticks."""
    threads = [one for one in Path(f"/proc/{process.pid}/task").iterdir() if (one / "comm").read_text() != "feeder\n"]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def daemon(stage, state, **keys):
    began_s = time.monotonic()
    with stage.run("camera", **keys) as running, hearing(running.endpoint) as heard:
        eventually(lambda: running.get("/healthz")[0] == 200)
        start_s, main = time.monotonic() - began_s, psutil.Process(running.process.pid)
        family = [main, *sorted(main.children(), key=lambda child: "swallow_care" in child.cmdline())]
        time.sleep(2)
        before, spent_s, began_s = running.metrics(), -np.array([cpu_s(one) for one in family]), time.monotonic()
        time.sleep(SECONDS)
        spent_s, length_s = spent_s + [cpu_s(one) for one in family], time.monotonic() - began_s
        after = running.metrics()
        # The stand-in's file of frames is mapped into the camera process, and is not the product's memory.
        memory = [sum(m.pss for m in one.memory_maps() if not m.path.endswith(".npy")) / 1e6 for one in family]
        assert {message["state"] for message in heard[-5:] if "state" in message} == {state}
        running.process.send_signal(signal.SIGTERM)
        own_ms, camera_ms, home_ms = 1000 * spent_s / length_s
        row = {"total": own_ms + camera_ms, "camera": camera_ms, "home": home_ms, "home_mb": memory[2]}
        for name in STAGES:
            key = "swallowd_stage_duration_seconds_sum", name
            row[name] = 1000 * (after[key] - before[key]) / length_s
        return row | {"start_s": start_s, "rss": after["process_resident_memory_bytes",] / 1e6, "child": memory[1]}


def spread(ratios):
    return f"{np.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"


def help_s():
    began_s = time.monotonic()
    subprocess.run([SWALLOWD, "--help"], capture_output=True, check=True)
    return time.monotonic() - began_s


def main(folder, rounds):
    torch.set_num_threads(1)
    for name in set(os.environ) - {"PATH", "HOME"}:
        del os.environ[name]
    stages = {}
    for name, script, act in (("eating", "meal", dine(3)), ("empty", "empty", None)):
        (folder / name).mkdir()
        frames = [frame.depth.copy() for frame in Simulation(Scene(SEED, SECONDS + 8, script, "paper"), act).frames()]
        np.save(folder / name / "frames.npy", frames)
        stages[name] = Stage(folder / name, folder / name / "frames.npy")
    network, content = papers_model(folder / "paper")
    core = import_quietly("openvino").Core()
    compiled = core.compile_model(core.read_model(content), "CPU", {"INFERENCE_NUM_THREADS": 1})
    networks = {"torch": torch.inference_mode()(lambda x: network(torch.from_numpy(x))), "openvino": compiled}
    frames = np.load(folder / "eating/frames.npy")
    baseline(frames[:7], networks)

    rows = {}
    for _ in range(rounds):
        spent = baseline(frames[: 4 * FPS], networks)
        shared = {name: spent[name] for name in ("filters", "crop")}
        turn = {
            title: shared | {"network": spent[name], "total": sum(shared.values()) + spent[name]}
            for title, name in (("The paper's stack", "torch"), ("Off the shelf", "openvino"))
        }
        turn["swallowd"] = daemon(stages["eating"], "watching")
        turn["swallowd, the paper's X3D"] = daemon(stages["eating"], "watching", model=str(folder / "paper"))
        turn["swallowd, an empty chair"] = daemon(stages["empty"], "no_subject")
        for title, row in turn.items():
            rows.setdefault(title, []).append(row)
    totals = {title: np.array([row["total"] for row in each]) for title, each in rows.items()}
    rows = {title: {key: np.median([row[key] for row in each]) for key in each[0]} for title, each in rows.items()}

    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    paper, shelf = totals["The paper's stack"], totals["Off the shelf"]
    print(f"ms of CPU time for each second of video. OpenVINO's default precision here is {precision}.")
    lines = [
        [
            title,
            *(f"{row[key]:.1f}" if key in row else "" for key in (*STAGES, "camera", "total")),
            *(spread(theirs / totals[title]) for theirs in (paper, shelf)),
        ]
        for title, row in rows.items()
    ]
    print(table(["", *STAGES, "camera process", "all", "times lighter than the paper's", "than off the shelf"], lines))
    ours = rows["swallowd"]
    print(f"The daemon holds {ours['rss']:.0f} MB, and its camera process {ours['child']:.0f} MB more.")
    print(f"Its home, which the table leaves out, takes {ours['home']:.1f} ms a second and {ours['home_mb']:.0f} MB.")
    print(f"It is watching {ours['start_s']:.2f} s after a warm start. --help takes {help_s():.2f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 3)
