"""The index of a folder's reports: by patient, under pseudonyms, with those most in need of a look first."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from swallow_core import atomic
from swallow_vfss.reports import TEMPLATES


class Entry(NamedTuple):
    video: str
    verdict: str
    peaks: int
    peak_s: float
    """How long they last together."""
    detail: str
    has_report: bool
    simulated: bool

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        """What could not be read comes before what was read and showed nothing."""
        return self.peaks > 0, self.verdict == "unreadable", self.peak_s


@dataclass
class Index:
    skipped: list[str]
    _patients: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))

    def add(self, result: dict[str, Any], patient: str | None) -> None:
        """Where a file does not say whose it is, its top folder does."""
        frames = sum(peak["last_frame"] - peak["first_frame"] + 1 for peak in result["peaks"])
        entry = Entry(
            video=result["video"],
            verdict=result["verdict"],
            peaks=len(result["peaks"]),
            peak_s=frames / result.get("fps", 1),
            detail=result.get("error") or result["detail"] or "",
            has_report="error" not in result,
            simulated=result.get("input") == "simulated",
        )
        self._patients[patient or PurePosixPath(entry.video).parts[0]].append(entry)

    def write(self, folder: Path) -> None:
        # Numbers follow the order of the files, so they stay the same when the folder is read again.
        patients = [
            (number, sorted(enumerate(entries, 1), key=lambda pair: pair[1].urgency, reverse=True))
            for number, entries in enumerate(self._patients.values(), 1)
        ]
        patients.sort(key=lambda patient: patient[1][0][1].urgency, reverse=True)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        page = TEMPLATES.get_template("index.html").render(patients=patients, skipped=sorted(self.skipped))
        atomic.write(folder / "index.html", page.encode(errors="replace"))
