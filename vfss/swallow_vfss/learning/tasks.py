"""Teaching the two networks, with pictures changed to look like other machines' and other patients'."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.errors import UserError
from swallow_kernels.jit import F32, U8
from swallow_training.fitting.batches import Batch
from swallow_training.fitting.loop import Task
from swallow_vfss.spine import as_input

_VALIDATED = 400
_STILL_SHARE = 0.12


class _PictureTask(Task):
    def __init__(self, side_px: int, make: Callable[[], tuple[NDArray[Any], NDArray[Any]]]) -> None:
        self._side, self._make = side_px, make

    @cached_property
    def examples(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """For training and for validation. Made when first needed, which a finished checkpoint never does."""
        return self._make()

    @abstractmethod
    def _shown(self, example: NDArray[Any], rng: np.random.Generator | None) -> tuple[U8, NDArray[Any]]: ...

    def _draw(self, size: int, rng: np.random.Generator) -> NDArray[Any]:
        return rng.integers(len(self.examples[0]), size=size)

    def epoch(self, network: nn.Module, number: int, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            yield self._batch(self.examples[0][self._draw(size, rng)], rng)

    def validation(self) -> Iterator[Batch]:
        examples = self.examples[1 if len(self.examples[1]) else 0]
        examples = examples[:: -(-len(examples) // _VALIDATED)]
        return (self._batch(examples[start : start + 8], None) for start in range(0, len(examples), 8))

    def _batch(self, examples: NDArray[Any], rng: np.random.Generator | None) -> Batch:
        pictures, targets = zip(*(self._shown(example, rng) for example in examples), strict=True)
        inputs = np.concatenate([as_input(picture) for picture in pictures])
        return torch.from_numpy(inputs), torch.from_numpy(np.array(targets, np.float32)[:, None])

    def _matrix(
        self, stored_px: int, rng: np.random.Generator | None, turn: float, zoom: float, shift: float
    ) -> NDArray[Any]:
        """From the stored picture's middle to the shown one's, with spreads of radians, log scale and sides."""
        linear = np.eye(2)
        offset: NDArray[np.float64] = np.zeros(2)
        if rng:
            angle, scales = rng.normal(0, turn), np.exp(rng.normal(0, zoom) + rng.normal(0, zoom / 3, 2))
            linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scales
            linear[0] *= rng.choice([-1, 1])
            offset = rng.normal(0, shift * self._side, 2)
        return np.column_stack([linear, (self._side - 1) / 2 + offset - linear.sum(axis=1) * (stored_px - 1) / 2])


class SpineTask(_PictureTask):
    def _shown(self, example: NDArray[Any], rng: np.random.Generator | None) -> tuple[U8, NDArray[Any]]:
        matrix, size = self._matrix(self._side, rng, 0.12, 0.18, 0.1), (self._side, self._side)
        picture = 255 - example["picture"] if rng and rng.random() < 0.5 else example["picture"]
        picture, mask = (
            np.asarray(cv2.warpAffine(part, matrix, size), np.uint8) for part in (picture, example["target"])
        )
        if rng:
            picture = _degraded(picture, rng)
            # A field may end anywhere, and is padded where it does.
            if rng.random() < 0.4:
                low = rng.integers(self._side // 2, self._side)
                picture[low:] = mask[low:] = 0
        return picture, mask / np.float32(255)

    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor:
        marked, (mask,) = outputs.sigmoid(), targets
        dice = (2 * (marked * mask).sum() + 1) / (marked.square().sum() + mask.square().sum() + 1)
        return 5 * functional.binary_cross_entropy_with_logits(outputs, mask) + 1 - dice


class FrameTask(_PictureTask):
    @cached_property
    def _classes(self) -> list[NDArray[Any]]:
        classes = [np.flatnonzero(self.examples[0]["target"] == label) for label in (0, 1)]
        if not all(map(len, classes)):
            raise UserError(
                "Training needs positive and negative frames in which the U-Net finds the spine. Add masks."
            )
        return classes

    def _draw(self, size: int, rng: np.random.Generator) -> NDArray[Any]:
        # Positive frames are rare in real studies, and would otherwise be ignored.
        positives = max(round(0.4 * size), 1)
        return np.concatenate([rng.choice(self._classes[0], size - positives), rng.choice(self._classes[1], positives)])

    def _shown(self, example: NDArray[Any], rng: np.random.Generator | None) -> tuple[U8, NDArray[Any]]:
        matrix, size = self._matrix(example["picture"].shape[-1], rng, 0.06, 0.08, 0.02), (self._side, self._side)
        layers: NDArray[Any] = np.stack(
            [
                cv2.warpAffine(layer, matrix, size, borderValue=(grey,))
                for layer, grey in zip(example["picture"], (128, 0), strict=False)
            ]
        )
        if not rng:
            return layers, example["target"]
        layers[0] = _degraded(layers[0], rng)
        if len(layers) == 1:
            return layers, example["target"]
        # Whatever the picture shows, it is no finding if it has not changed.
        still = rng.random() < _STILL_SHARE
        layers[1] = _with_ghosts(layers[1] * np.float32(0 if still else np.exp(rng.normal(-0.1, 0.3))), layers[0], rng)
        return layers, example["target"] * (not still)

    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs, targets[0])


def _degraded(picture: U8, rng: np.random.Generator) -> U8:
    """Another tone curve and focus, with blotches as overlying tissue gives."""
    curve = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.25)) * rng.uniform(170, 255)
    levels = (curve + rng.uniform(0, 255 - curve[-1])).astype(np.float32)[picture]
    if rng.random() < 0.4:
        levels = cv2.GaussianBlur(levels, (0, 0), rng.uniform(0.3, 1))
    for cells, spread in ((6, 14), (rng.integers(12, 80), 7)):
        blotches = rng.standard_normal((cells, cells), np.float32) * np.float32(rng.uniform(0, spread))
        levels += cv2.resize(blotches, picture.shape)
    return np.asarray(levels.clip(0, 255), np.uint8)


def _with_ghosts(change: F32, picture: U8, rng: np.random.Generator) -> U8:
    """Frames that are laid onto each other badly leave a ghost along every edge."""
    if rng.random() < 0.5:
        soft = cv2.GaussianBlur(picture, (0, 0), 1)
        shift = np.column_stack([np.eye(2), rng.normal(0, len(picture) / 80, 2)])
        ghost = cv2.warpAffine(cv2.erode(soft, np.ones((3, 3), np.uint8)), shift, picture.shape)
        change = np.maximum(change, cv2.subtract(ghost, soft) * np.float32(rng.uniform(0.5, 2)))
    return np.asarray(change.clip(0, 255), np.uint8)
