"""From a fresh site to a counted meal, in a real browser. benchmarks/commissioning.py adds fine-tuning."""

import json

from helpers import eventually
from homes import Staff
from rehearsal import Rehearsal
from swallow_export.model.folder import Model


def test_a_fresh_site_earns_a_pass_on_live_input_with_no_training_and_counts_a_meal(stage, device):
    bundled = Model.load().card
    staff = Rehearsal(stage, device(), atypical=False)
    with stage.run("volunteers") as daemon:
        staff.begin(daemon)
        for seed, name in ((800_051, "Anonymous one"), (800_052, "<b>Two</b>"), (800_054, "=Three")):
            staff.volunteer(seed, name, restart=seed == 800_051)
        assert all(staff.done[what] for what in ("marks added", "marks dragged", "marks removed"))
        assert "swallow" not in {message["type"] for message in daemon.stored()}
        assert staff.check_the_model(1)
        staff.count_a_meal(800_055)
        assert ("swallow", "live") in {(message["type"], message["input"]) for message in daemon.stored()}
        shared = Staff(daemon.url).log_in(stage.state).get("/commissioning/evidence.json")
    assert (json.loads(shared)["input"], json.loads(shared)["swallows"]) == ("real", staff.done["swallows"])
    assert [word for word in ("Anonymous", "volunteer-", "room-12", "Manager") if word in shared] == []
    assert Model.load().card == bundled

    # An upgrade changes what the pass was tied to.
    for card in stage.state.rglob("card.json"):
        card.write_text(card.read_text().replace(Model.load().fingerprint, "of an earlier release"))
    with stage.run("volunteers") as daemon:
        assert "no longer holds" in daemon.log
        eventually(lambda: daemon.metric("swallowd_commissioned"), 400)
