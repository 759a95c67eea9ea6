"""A real file system that is frozen under the daemon, so that every write blocks in the kernel."""

import subprocess

from helpers import eventually
from staging import hearing


def test_a_minute_of_it_costs_no_frame_and_no_event(rs, stage):
    stage.state.mkdir()
    subprocess.run(["mke2fs", "-q", "-t", "ext4", image := stage.folder / "state.img", "256M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, stage.state], check=True)
    try:
        with stage.run("camera") as daemon, hearing(daemon.endpoint) as heard:
            start_s = heard.wait_for(type="candidate")["end_s"]
            subprocess.run(["fsfreeze", "--freeze", stage.state], check=True)
            try:
                for seconds in (30, 60):
                    heard.wait_for(lambda m, seconds=seconds: m.get("stream_s", 0) > start_s + seconds)
                held = daemon.metric("swallowd_journal_held_messages")
            finally:
                subprocess.run(["fsfreeze", "--unfreeze", stage.state], check=True)
            eventually(lambda: not daemon.metric("swallowd_journal_held_messages"))
            ids = [message["id"] for message in list(heard) if message["type"] == "candidate"]
            stored, metrics = daemon.stored(), daemon.metrics()
    finally:
        subprocess.run(["umount", stage.state], check=True)
    assert (held >= 7, [m["id"] for m in stored if m["type"] == "candidate"][: len(ids)]) == (True, ids)
    assert metrics["swallowd_frames_dropped_total", "ring"] == metrics["swallowd_windows_shed_total",] == 0
    assert metrics["swallowd_frames_dropped_total", "source"] == 0
    print(f"{held:.0f} messages were held, and {metrics['swallowd_frames_total',]:.0f} frames came.")
