"""Masks of the spine that the bundled finder proposes, and their way to and from LabelMe."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from swallow_core.errors import UserError
from swallow_export.model.folder import FINDER
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import U8
from swallow_vfss.model import Model
from swallow_vfss.normalising import Normaliser
from swallow_vfss.spine import find_spine
from swallow_vfss.study import Picture, Study

FOLDER_SUFFIX = ".labelme"

_LABEL = "spine"
_AT_S = (0.5, 1.5, 3.0)
_MOST_BYTES = 32 << 20


def proposals(study: Study) -> Iterator[tuple[int, Picture, U8]]:
    """A few frames, each with its number and a mask. The mask is empty where no spine was found."""
    model = Model.load()
    settings, finder = model.card.settings, OpenVino(model.files[FINDER])
    normalise, wanted = Normaliser(settings), {round(time_s * study.fps) for time_s in _AT_S}
    for index, picture in study.chosen_frames(wanted, max(wanted)):
        frame, mask = normalise(picture), np.zeros(picture.shape, np.uint8)
        if spine := find_spine(frame, finder, settings):
            left, top, right, bottom = frame.box
            unmirrored = 255 * spine.mask[:, :: -1 if frame.mirrored else 1]
            mask[top:bottom, left:right] = 255 * (cv2.resize(unmirrored, (right - left, bottom - top)) > 127)
        yield index, picture, mask


def write_for_labelme(video: Path, study: Study) -> tuple[int, int]:
    """Returns how many frames were written, and how many of those have no outline. No file is replaced."""
    folder, written, empty = video.with_suffix(FOLDER_SUFFIX), 0, 0
    folder.mkdir(0o700, exist_ok=True)
    for index, picture, mask in proposals(study):
        if (path := folder / f"{index}.json").exists():
            continue
        grey = (picture - np.float32(picture.min())) * (255 / max(float(picture.max()) - float(picture.min()), 1))
        Image.fromarray(grey.astype(np.uint8)).save(path.with_suffix(".png"))
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        corners = [cv2.approxPolyDP(outline, len(mask) / 400, True)[:, 0].tolist() for outline in outlines]
        shapes = [{"label": _LABEL, "points": points, "shape_type": "polygon"} for points in corners if len(points) > 2]
        about = {"imagePath": f"{index}.png", "imageData": None, "imageHeight": len(mask), "imageWidth": len(mask[0])}
        path.write_text(json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes, **about}))
        written, empty = written + 1, empty + (not shapes)
    return written, empty


def outlines_in(path: Path) -> list[Any]:
    """Each polygon in a LabelMe file, whatever it is called."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is too large")
        shapes = json.loads(path.read_bytes())["shapes"]
        if any(shape.get("shape_type", "polygon") != "polygon" for shape in shapes):
            raise ValueError("only polygons mark the spine")
        return [np.rint(np.array(shape["points"], float).reshape(-1, 2)).astype(np.int32) for shape in shapes]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} cannot be read as LabelMe's outlines ({error}).") from None
