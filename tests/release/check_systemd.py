"""The installer and the real unit under real systemd, in a Debian machine with no network. `guest.py` runs inside."""

import shutil
import subprocess
from pathlib import Path

import debian
from PIL import Image

import bad_streams
from helpers import ROOT
from swallow_simulator.scene import Scene, Simulation

RELEASED = "30baf7e"
PACKAGES = (
    *("linux-image-cloud-amd64", "systemd-sysv", "dbus", "udev"),
    *("python3-venv", "libusb-1.0-0", "libudev1"),
)
UNIT = """
[Unit]
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff
[Service]
Type=exec
Environment=PIP_NO_INDEX=1 PIP_FIND_LINKS=/src/wheels HOME=/root
ExecStart=/usr/bin/python3 -u /src/new/tests/release/guest.py
StandardOutput=file:/dev/ttyS1
StandardError=inherit
[Install]
WantedBy=graphical.target
"""


def test_install_reload_watchdog_two_instances_upgrade_and_roll_back(tmp_path):
    root = tmp_path / "root"
    debian.bootstrap(root, PACKAGES, "--variant=minbase")
    (root / "etc/apt/sources.list").write_text("")
    (root / "etc/systemd/system/check.service").write_text(UNIT)
    subprocess.run(["systemctl", "--root", root, "enable", "check.service"], check=True)

    (released := root / "src/released").mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=released, check=True)
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]:
        (root / "src/new" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, root / "src/new" / name)
    # Emulation is too slow to follow a person in real time, and quick enough for an empty chair.
    empty = Simulation(Scene(800_001, 30, "empty", "paper"))
    (root / "src/empty").mkdir()  # PNGs, which the first release reads too.
    for number, frame in enumerate(bad_streams.at_a_lower_rate(bad_streams.subsampled(empty.frames(), 4), 3)):
        Image.fromarray(frame.depth).save(root / f"src/empty/{number:03}.png")
    wanted = debian.requirements(tmp_path, "x86_64", debian.PYTHON)
    debian.pip("download", "x86_64", "--dest", root / "src/wheels", "--no-deps", "-r", wanted)
    debian.pip("download", "x86_64", "--dest", root / "src/wheels", "-c", ROOT / "constraints.txt", "hatchling")
    debian.pip("download", "x86_64", "--dest", root / "src/wheels", "av<19")  # What the first release ran on.

    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, tmp_path / "root.img", "10G"], check=True)
    (kernel,), (initrd,) = root.glob("boot/vmlinuz-*"), root.glob("boot/initrd.img-*")
    # A processor without AVX2, whose gather instructions QEMU 7.2 gets wrong.
    machine = ["-accel", "tcg", "-cpu", "Westmere", "-smp", "2", "-m", "4G", "-nic", "none"]
    boot = ["-kernel", kernel, "-initrd", initrd, "-append", "root=/dev/vda rw console=ttyS0 panic=1", "-no-reboot"]
    disks = ["-drive", f"file={tmp_path}/root.img,format=raw,if=virtio,cache=unsafe"]
    logs = ["-display", "none", "-serial", f"file:{tmp_path}/console.log", "-serial", f"file:{tmp_path}/guest.log"]
    try:
        subprocess.run(["qemu-system-x86_64", *machine, *boot, *disks, *logs], check=True)
    finally:
        shutil.rmtree(root)
        (tmp_path / "root.img").unlink()
    print(log := Path(tmp_path, "guest.log").read_text())
    assert log.splitlines()[-1] == "All steps passed."
