"""Numba kernels for depth video: arrays in, arrays out, with the GIL released."""

from swallow_kernels.crop import crop_depth, silhouette_moments
from swallow_kernels.depth_filter import DepthFilter
from swallow_kernels.finding import thumbnail
from swallow_kernels.model_input import resample, shrink
from swallow_kernels.relief import moving_relief, upward_tilt

__all__ = [
    "DepthFilter",
    "crop_depth",
    "moving_relief",
    "resample",
    "shrink",
    "silhouette_moments",
    "thumbnail",
    "upward_tilt",
]
