"""A study's HTML report and its overlay video, gathered as the frames stream past."""

import base64
import tempfile
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from swallow_core.recordings.video_writer import VideoWriter
from swallow_kernels.jit import U8
from swallow_vfss.affine import inverse, moved
from swallow_vfss.model import Model
from swallow_vfss.reader import Reading, Seen
from swallow_vfss.reports import TEMPLATES
from swallow_vfss.spine import Cutter

_SHOWN_PX, _AROUND_ROI = 480, 1.2
_MOST_PEAKS = 12
_SPINE, _CALM, _PEAK = (255, 200, 0), (60, 220, 130), (255, 80, 70)


class Report:
    def __init__(self, stem: Path, fps: float, model: Model, *, overlay: bool) -> None:
        self._stem, self._model, self._threshold = stem, model, model.card.settings.threshold
        self._best: dict[int, bytes] = {}
        """A picture of the best frame so far in each run of positive ones."""
        self._run: tuple[int, float] | None = None
        self._top: tuple[float, Seen] | None = None
        stem.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._open = ExitStack()
        self._overlay = overlay
        scratch = self._open.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=stem.parent))
        self._video_path = Path(scratch, "video.mp4")
        self._filming = self._open.enter_context(ExitStack())
        self._video = self._filming.enter_context(VideoWriter(self._video_path, fps, quality=25))

    def __enter__(self) -> "Report":
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def see(self, seen: Seen) -> None:
        drawn = self._drawn(seen)
        # OpenCV converts colours five times as fast as FFmpeg.
        self._video.write(np.asarray(cv2.cvtColor(drawn, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p")
        if not self._top or seen.log_odds > self._top[0]:
            self._top = seen.log_odds, seen
        if (seen.score or 0) < self._threshold:
            self._run = None
        elif not self._run or seen.log_odds > self._run[1]:
            if self._run:
                del self._best[self._run[0]]
            self._run, self._best[seen.region.index] = (seen.region.index, seen.log_odds), _jpeg(drawn)

    def write(self, name: str, reading: Reading) -> None:
        self._filming.close()
        highest = sorted(reading.peaks, key=lambda peak: -peak.score)[:_MOST_PEAKS]
        pictures = {peak.frame: self._best[peak.frame] for peak in highest if peak.frame in self._best}
        if not pictures and self._top and self._top[1].region.roi:
            pictures = {self._top[1].region.index: _jpeg(self._drawn(self._top[1]))}
        scores = list(enumerate(reading.scores))
        page = TEMPLATES.get_template("study.html").render(
            name=name,
            reading=reading,
            model=self._model.id,
            threshold=self._threshold,
            bars="M0 1" + "".join(f"V{1 - (score or 0):.2f}H{index + 1}" for index, score in scores) + "V1z",
            unread="".join(f"M{index} 0h1v1h-1z" for index, score in scores if score is None),
            video=base64.b64encode(self._video_path.read_bytes()).decode(),
            pictures={index: base64.b64encode(picture).decode() for index, picture in sorted(pictures.items())},
        )
        Path(f"{self._stem}.html").write_bytes(page.encode(errors="replace"))
        if self._overlay:
            self._video_path.replace(f"{self._stem}.overlay.mp4")

    def _drawn(self, seen: Seen) -> U8:
        """Only the ROI and its surroundings, since a name may be burnt into the frame's corners."""
        region = seen.region
        canvas, words = np.zeros((_SHOWN_PX, _SHOWN_PX, 3), np.uint8), f"frame {region.index}: no spine"
        if region.roi and seen.score is not None:
            frame, around = region.frame, region.roi.widened(_AROUND_ROI)
            cutter = Cutter(frame, around, _SHOWN_PX, bright_bolus=region.bright_bolus)
            canvas = np.asarray(cv2.cvtColor(cutter.cut(), cv2.COLOR_GRAY2RGB), np.uint8)
            if (mask := region.mask()) is not None:
                to_canvas = inverse(cutter.matrix)
                for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
                    points = np.rint(moved(to_canvas, outline + 0.5)).astype(np.int32)
                    cv2.polylines(canvas, [points], True, _SPINE, 1, cv2.LINE_AA)
            if frame.mirrored:
                cv2.flip(canvas, 1, canvas)
            inset = round(_SHOWN_PX * (1 - 1 / _AROUND_ROI) / 2)
            colour = _PEAK if seen.score >= self._threshold else _CALM
            cv2.rectangle(canvas, (inset, inset), (_SHOWN_PX - inset,) * 2, colour, 2)
            words = f"frame {region.index}: {seen.score:.2f}"
        cv2.rectangle(canvas, (0, 0), (_SHOWN_PX, 26), (0, 0, 0), cv2.FILLED)
        cv2.putText(canvas, words, (8, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
        return canvas


def _jpeg(picture: U8) -> bytes:
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
