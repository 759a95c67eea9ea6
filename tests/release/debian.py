"""Debian roots and folders of wheels for the machines that the release checks emulate."""

import subprocess
import sys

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
