"""The pictures that a person marks swallows by. No swallow model takes part, so none can sway the marks.

The home runs `python -m swallow_training.data.marking RECORDING FOLDER`.
"""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import click
from PIL import Image

from swallow_core import atomic
from swallow_core.command_line import PATH, Commands
from swallow_core.errors import UserError
from swallow_core.frames import Source
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.preprocessing.throat_trace import COLUMN_S, ThroatTracer
from swallow_core.recordings import open_recording, whole_frames
from swallow_core.shading import shade_crop
from swallow_export.model.folder import FINDER, Model
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import U8

_ACROSS = 10  # Pictures on each side of a sheet.


def shaded_crops(source: Source, model: Model, tracer: ThroatTracer | None = None) -> Iterator[tuple[int, U8]]:
    """One for each of the trace's columns that has a crop, with the column's number."""
    settings = model.with_settings({"crop": {"in_view_check": False}}).settings
    finder, preprocessor, drawn = OpenVino(model.files[FINDER]), None, -1
    for frame in whole_frames(source):
        preprocessor = preprocessor or Preprocessor(frame.camera, settings, finder)
        preprocessor.step(frame)
        if tracer:
            tracer.step(preprocessor.ring)
        if preprocessor.ring.crops and (column := round(frame.time_s / COLUMN_S)) > drawn:
            drawn = column
            yield column, shade_crop(preprocessor.ring.crops[-1])
    if drawn < 0:
        raise UserError("Nothing in this recording is near enough to be a throat.")


def write_pictures(source: Source, folder: Path) -> None:
    """The trace, the video as sheets of pictures, and `about.json`."""
    model, tracer, last = Model.load(), ThroatTracer(), 0
    side = model.settings.crop.size_px
    with atomic.replacing(folder) as draft:
        draft.mkdir()
        for number, pictures in groupby(shaded_crops(source, model, tracer), lambda pair: pair[0] // _ACROSS**2):
            sheet = Image.new("L", (_ACROSS * side, _ACROSS * side))
            for last, picture in pictures:
                row, column = divmod(last % _ACROSS**2, _ACROSS)
                sheet.paste(Image.fromarray(picture), (column * side, row * side))
            sheet.save(draft / f"{number}.jpg", quality=85)
        seconds = round(last * COLUMN_S, 1)
        Image.fromarray(tracer.finish(max(seconds, COLUMN_S)).colours()).save(draft / "trace.png")
        about = {"seconds": seconds, "picture_s": COLUMN_S, "across": _ACROSS, "side": side}
        (draft / "about.json").write_text(json.dumps(about))


@click.group(cls=Commands, invoke_without_command=True)
@click.argument("recording", type=PATH)
@click.argument("folder", type=PATH)
def main(recording: Path, folder: Path) -> None:
    write_pictures(open_recording(recording), folder)


if __name__ == "__main__":
    main()
