"""What the live camera and the SDK's recordings share."""

from pathlib import Path
from typing import Any

from swallow_core.errors import UserError
from swallow_core.frames import Camera


def load_sdk() -> Any:
    try:
        import pyrealsense2
    except ModuleNotFoundError:
        raise UserError(
            "The RealSense SDK is not installed. Run `pip install pyrealsense2`. Where that has no build, as for "
            "Python 3.15, use Python 3.14, or build librealsense with its Python bindings."
        ) from None
    except ImportError as error:
        raise UserError(
            f"The RealSense SDK cannot load ({error}). On Debian or Ubuntu, run "
            "`sudo apt install libusb-1.0-0 libudev1`."
        ) from None
    return pyrealsense2


def start_playback(rs: Any, path: Path, *, real_time: bool) -> tuple[Any, Any]:
    """A started pipeline that plays a file's depth stream once, and its profile."""
    pipeline, config = rs.pipeline(), rs.config()
    config.enable_device_from_file(str(path), False)
    config.enable_stream(rs.stream.depth)
    # Set after the start, this would come too late for the first frames.
    config.resolve(rs.pipeline_wrapper(pipeline)).get_device().as_playback().set_real_time(real_time)
    return pipeline, pipeline.start(config)


def describe(rs: Any, profile: Any) -> Camera:
    """The camera behind a started pipeline's profile."""
    stream = profile.get_stream(rs.stream.depth).as_video_stream_profile()
    sensors = profile.get_device().query_sensors()

    def option(name: Any, default: float) -> float:
        return next((sensor.get_option(name) for sensor in sensors if sensor.supports(name)), default)

    return Camera(
        stream.width(),
        stream.height(),
        stream.get_intrinsics().fx,
        option(rs.option.stereo_baseline, Camera.baseline_mm),
        option(rs.option.depth_units, Camera.depth_unit_m),
        stream.fps(),
    )
