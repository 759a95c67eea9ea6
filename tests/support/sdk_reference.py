"""The RealSense SDK as an independent reference: a software camera, its filters and its recorder."""

import time

import numpy as np


class SoftwareCamera:
    def __init__(self, width, height, focal_px=385.0, baseline_mm=50.0, depth_unit_m=0.001, fps=30):
        import pyrealsense2 as rs

        self.rs, self.depth_unit_m, self.fps, self.pushed = rs, depth_unit_m, fps, 0
        lens = rs.intrinsics()
        lens.width, lens.height, lens.fx, lens.fy = width, height, focal_px, focal_px
        lens.ppx, lens.ppy = width / 2, height / 2
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.uid, stream.index = rs.stream.depth, rs.format.z16, 0, 0
        stream.width, stream.height, stream.fps, stream.bpp, stream.intrinsics = width, height, fps, 2, lens
        self.device = rs.software_device()
        self.sensor = self.device.add_sensor("Depth")
        self.profile = self.sensor.add_video_stream(stream)
        self.sensor.add_read_only_option(rs.option.depth_units, depth_unit_m)
        self.sensor.add_read_only_option(rs.option.stereo_baseline, baseline_mm)

    def push(self, depth, time_s=None):
        frame = self.rs.software_video_frame()
        frame.stride, frame.bpp = depth.shape[1] * 2, 2
        frame.pixels = np.ascontiguousarray(depth)
        frame.timestamp = 1000 * (self.pushed / self.fps if time_s is None else time_s)
        frame.domain = self.rs.timestamp_domain.hardware_clock
        frame.frame_number = self.pushed + 1
        frame.profile = self.profile.as_video_stream_profile()
        frame.depth_units = self.depth_unit_m
        self.sensor.on_video_frame(frame)
        self.pushed += 1


class SdkChain:
    """The paper's filters, with the same arguments as DepthFilter."""

    def __init__(
        self,
        spatial_alpha=0.5,
        spatial_delta=20,
        spatial_iterations=2,
        temporal_alpha=0.4,
        temporal_delta=20,
        fill_holes=True,
        **camera,
    ):
        self.camera = SoftwareCamera(**camera)
        rs = self.camera.rs
        self.queue = rs.frame_queue(2)
        self.camera.sensor.open(self.camera.profile)
        self.camera.sensor.start(self.queue)
        self.filters = [
            rs.disparity_transform(True),
            rs.spatial_filter(spatial_alpha, spatial_delta, spatial_iterations, 0),
            rs.temporal_filter(temporal_alpha, temporal_delta, 3),
            rs.disparity_transform(False),
            *([rs.hole_filling_filter()] if fill_holes else []),
        ]

    def wrap(self, depth):
        self.camera.push(depth)
        return self.queue.wait_for_frame()

    def process(self, frame):
        for block in self.filters:
            frame = block.process(frame)
        return frame

    def apply(self, depth):
        return np.array(self.process(self.wrap(depth)).get_data())


def record_db3(path, depths, **lens):
    height, width = depths[0].shape
    camera = SoftwareCamera(width, height, **lens)
    recorder = camera.rs.recorder(str(path), camera.device)
    (sensor,) = recorder.query_sensors()
    sensor.open(sensor.get_stream_profiles()[0])
    sensor.start(lambda frame: None)
    for depth in depths:
        camera.push(depth)
        time.sleep(0.003)
    time.sleep(0.2)  # The recorder writes on a thread of its own.
    sensor.stop()
    sensor.close()
