"""Numba kernels for depth video: arrays in, arrays out, with the GIL released."""

from swallow_kernels.crop import crop_depth, silhouette_moments, thumbnail
from swallow_kernels.depth_filter import DepthFilter
from swallow_kernels.model_input import ReliefEncoder, centre_in_time, encode_range, resample

__all__ = [
    "DepthFilter",
    "ReliefEncoder",
    "centre_in_time",
    "crop_depth",
    "encode_range",
    "resample",
    "silhouette_moments",
    "thumbnail",
]
