"""A recording as shaded video, with the crop, the state, the score and each event drawn on it."""

from bisect import bisect_right
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from swallow_core import atomic
from swallow_core.frames import Frame, Source
from swallow_core.recordings import whole_frames
from swallow_core.recordings.video_writer import VideoWriter
from swallow_core.shading import shade_frame
from swallow_kernels.jit import U8
from swallowd.analysing.result import Analysis

_FPS = 15
_WIDTH_PX, _CAPTION_PX = 640, 30
_SCORE_HOLDS_S = 0.5
_FONT = ImageFont.load_default(18)


def write_overlay(source: Source, analysis: Analysis, path: Path) -> None:
    """Its times are the recording's, so a gap shows as a still."""
    with atomic.replacing(path) as draft:
        video = draft.with_suffix(".mp4")
        try:
            with VideoWriter(video, _FPS, quality=23) as writer:
                written = 0
                for frame in whole_frames(source):
                    if (due := int(frame.time_s * _FPS + 1.1)) > written:
                        picture = _drawn(frame, analysis)
                        for _ in range(written, due):
                            writer.write(picture)
                        written = due
            video.rename(draft)
        finally:
            video.unlink(missing_ok=True)


def _drawn(frame: Frame, analysis: Analysis) -> U8:
    grey, focal_px = shade_frame(frame)
    scale, time_s = _WIDTH_PX / grey.shape[1], frame.time_s
    picture = Image.fromarray(grey).resize((_WIDTH_PX, round(len(grey) * scale))).convert("RGB")
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 0, _WIDTH_PX, _CAPTION_PX), "black")
    span = bisect_right(analysis.states, time_s, key=lambda span: span.start_s) - 1
    caption = f"{time_s:.1f} s, {analysis.input}: {analysis.states[span].state if analysis.states else 'starting'}"
    latest = bisect_right(analysis.events, time_s, key=lambda event: event.start_s) - 1
    event = analysis.events[latest] if latest >= 0 and time_s <= analysis.events[latest].end_s else None
    window = int(np.searchsorted(analysis.scores["time_s"], time_s, "right")) - 1
    if window >= 0 and time_s - (scores := analysis.scores[window])["time_s"] < _SCORE_HOLDS_S:
        caption += f", score {scores['swallow']:.2f}"
        x, y, half = (float(value) * focal_px * scale for value in (scores["x"], scores["y"], scores["side"] / 2))
        x, y = x + picture.width / 2, y + picture.height / 2
        colour, width = ("#ffb000", 6) if event else ("#3ddc84", 2)
        draw.rectangle((x - half, y - half, x + half, y + half), outline=colour, width=width)
    draw.text((8, 4), caption, "white", _FONT)
    if event:
        draw.text((_WIDTH_PX - 8, 4), event.type.upper(), "#ffb000", _FONT, anchor="ra")
    return np.asarray(picture)
