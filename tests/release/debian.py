"""Debian roots and folders of wheels for the machines that the release checks emulate."""

import subprocess
import sys

from helpers import ROOT

PYTHON = "3.11"  # Debian 12's.


def bootstrap(folder, packages, *options):
    command = ["mmdebstrap", "--quiet", f"--include={','.join(packages)}", *options, "bookworm", folder]
    subprocess.run(command, check=True)


def pip(verb, machine, *arguments, python=PYTHON):
    """With wheels for another machine."""
    tags = [f"manylinux_2_{glibc}" for glibc in range(17, 37)] + ["manylinux2014", "manylinux2010", "manylinux1"]
    platforms = [f"--platform={tag}_{machine}" for tag in tags]
    options = ["--quiet", "--only-binary=:all:", f"--python-version={python}"]
    subprocess.run([sys.executable, "-m", "pip", verb, *options, *platforms, *arguments], check=True)


def requirements(folder, machine, python, *options):
    """pip judges markers by the machine that it runs on, so the pins for another one are picked out here."""
    export = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", ROOT / "pyproject.toml"]
    platform = ["--python-version", python, "--python-platform", f"{machine}-manylinux_2_35"]
    path = folder / "requirements.txt"
    subprocess.run([*export, "-c", ROOT / "constraints.txt", *platform, *options, "--output-file", path], check=True)
    return path
