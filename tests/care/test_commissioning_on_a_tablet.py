"""One round in a real browser. tests/release/check_commissioning.py goes on to a pass and a counted meal."""

from playwright.sync_api import expect

from browsing import go
from rehearsal import Rehearsal


def test_a_round_is_recorded_through_a_restart_and_its_marks_are_mended_by_touch(stage, device):
    staff = Rehearsal(stage, device(), atypical=False)
    with stage.run("volunteers") as daemon:
        staff.begin(daemon)
        staff.add_volunteer("<b>One</b>")
        staff.round(800_051, 0, restart=True)
        go(staff.page, "Set-up")
        expect(staff.page.locator("#progress")).to_contain_text(f"in view; there are {staff.done['swallows']}")
        assert "swallow" not in {message["type"] for message in daemon.stored()}
