"""How long a site waits for fine-tuning and its evaluation, from an empty cache, through the commands.

Usage: python benchmarks/fine_tuning.py

Three simulated volunteers whom the bundled model fails on are trained on, and three others prove the result.
Each records three rounds at 640x480 and 30 frames a second.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from swallow_training.cli.judging import NO_PASS
from swallow_training.workers import each

BIN = Path(sys.executable).parent
SEEDS = {"train": range(1_000_201, 1_000_204), "proof": range(1_000_221, 1_000_224)}


def run(folder, command, *arguments):
    """In a clean environment. Returns the seconds that it took, and what it printed."""
    began_s = time.monotonic()
    done = subprocess.run([BIN / command, *arguments], cwd=folder, env={"HOME": folder}, capture_output=True, text=True)
    assert done.returncode in (0, NO_PASS), done.stderr
    return time.monotonic() - began_s, done.stdout


def record(job):
    folder, part, seed = job
    run(folder, "swallowd", "record", part, "--person", str(seed), "--rehearse", str(seed), "--atypical")


def main(folder):
    each(record, [(folder, part, seed) for part, seeds in SEEDS.items() for seed in seeds], "Recording")
    training_s, _ = run(folder, "swallow-model", "train", "train", "--out", "model")
    evaluating_s, printed = run(folder, "swallow-model", "evaluate", "proof", "--model", "model", "--json")
    print(f"Training took {training_s:.0f} s, and the evaluation {evaluating_s:.0f} s.")
    print(json.dumps(json.loads(printed.splitlines()[-1]), indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(name)
