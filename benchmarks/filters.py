"""DepthFilter against the RealSense SDK's chain: the same frames, turn about, on one thread.

Usage: python benchmarks/filters.py [RECORDING ...]
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from sdk_reference import SdkChain
from swallow_core.recordings import open_recording
from swallow_kernels import DepthFilter
from swallow_simulator.scene import Scene, Simulation
from swallow_training.tables import table

FRAMES, WARM_UP = 300, 10


def measure(name, source):
    frames = [(frame.camera, frame.depth.copy()) for frame in itertools.islice(source.frames(), FRAMES)]
    camera = frames[0][0]
    lens = {key: value for key, value in vars(camera).items() if key != "fps"}
    ours, sdk = DepthFilter(**lens), SdkChain(**lens)
    seconds, differing = [], 0
    for _, depth in itertools.islice(itertools.cycle(frames), FRAMES + WARM_UP):
        wrapped = sdk.wrap(depth)  # Getting a frame into the SDK is not counted against it.
        start = time.thread_time()
        theirs = sdk.process(wrapped)
        between = time.thread_time()
        filtered = ours.apply(depth)
        seconds.append((between - start, time.thread_time() - between))
        differing += np.count_nonzero(filtered != np.asarray(theirs.get_data()))
    sdk_ms, our_ms = 1000 * np.mean(seconds[WARM_UP:], axis=0)
    return [
        name,
        f"{camera.width}x{camera.height}",
        f"{sdk_ms:.2f}",
        f"{our_ms:.2f}",
        f"{sdk_ms / our_ms:.1f}",
        differing,
    ]


if __name__ == "__main__":
    rows = [measure("simulated, the paper's set-up", Simulation(Scene(700_000, conditions="paper")))]
    hard = (Simulation(Scene(seed)) for seed in itertools.count(700_000))
    for width in (848, 424):
        rows.append(measure("simulated, hard", next(scene for scene in hard if scene.camera.width == width)))
    rows += [measure(Path(path).name, open_recording(Path(path))) for path in sys.argv[1:]]
    print(table(["Input", "Size", "SDK, ms", "Ours, ms", "Ratio", "Pixels that differ"], rows))
