"""Writing frames as MP4, MOV or AVI."""

from fractions import Fraction
from pathlib import Path

import av

from swallow_kernels.jit import U8


class VideoWriter:
    """Takes grey or RGB frames. Any that differ in size from the first are scaled to it."""

    def __init__(self, path: Path, fps: float, comment: str = "", *, quality: int = 17) -> None:
        """`quality` is x264's rate factor, so lower is better."""
        self._container, self._started = av.open(str(path.resolve()), "w"), False
        self._container.metadata["comment"] = comment
        rate, self._avi = Fraction(fps).limit_denominator(1001), path.suffix == ".avi"
        options = {"qmin": "2", "qmax": "2"} if self._avi else {"crf": str(quality), "preset": "superfast"}
        stream = self._container.add_stream("mjpeg" if self._avi else "libx264", rate, options)
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        stream.codec_context.pix_fmt = "yuvj420p" if self._avi else "yuv420p"

    def write(self, picture: U8, pixel_format: str | None = None) -> None:
        frame = av.VideoFrame.from_ndarray(picture, pixel_format or ("gray" if picture.ndim == 2 else "rgb24"))
        if not self._started:
            codec = self._stream.codec_context
            codec.height, codec.width = frame.height // 2 * 2, frame.width // 2 * 2
            self._started = True
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._started:
                self._container.mux(self._stream.encode(None))
