"""`swallow-vfss read` and `agreement`, from Python. They need the `vfss` extra."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from swallow_export.runtimes import RuntimeName
from swallow_vfss import reading
from swallow_vfss.agreement.ratings import Scale, read_ratings
from swallow_vfss.agreement.statistics import analyse


def read(
    path: str | Path,
    *,
    model: str | Path | None = None,
    runtime: RuntimeName = "auto",
    report: str | Path | None = None,
    fps: float | None = None,
) -> list[dict[str, Any]]:
    """What `--json` prints for a study, or for each study in a folder."""
    options = reading.Options(
        Path(model) if model else None, runtime, Path(report) if report else None, fps=fps, workers=1
    )
    return list(reading.read_all(Path(path), options))


def agreement(*tables: str | Path, scale: Scale | None = None, machines: Sequence[str] = ()) -> dict[str, Any]:
    """What `--json` prints. What was left out of the tables comes as warnings."""
    ratings = read_ratings([Path(table) for table in tables], scale)
    for note in ratings.notes():
        warnings.warn(note, stacklevel=2)
    return analyse(ratings, machines)
