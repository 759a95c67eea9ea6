"""Teaching the throat finder, with stills changed to look like other cameras' and other bodies'."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.preprocessing.finder import FAR_MM, HEIGHT, MAP_STRIDE, VIEWS, WIDTH
from swallow_simulator.scene import IN_VIEW_SHARE
from swallow_training.data.finder_stills import NO_PLACE, STILLS, stills
from swallow_training.fitting.batches import Batch
from swallow_training.fitting.loop import Task
from swallow_training.workers import each

_SIZE = torch.tensor([WIDTH, HEIGHT])


class FinderTask(Task):
    def __init__(self, seeds: range) -> None:
        self._seeds, self._held_out = seeds, STILLS * max(len(seeds) // 25, 1)

    @cached_property
    def _stills(self) -> tuple[Tensor, Tensor]:
        """Made when first needed, which a finished checkpoint never does."""
        pictures, truths = zip(*each(stills, self._seeds, "Simulating"), strict=True)
        return torch.from_numpy(np.concatenate(pictures))[:, None], torch.from_numpy(np.concatenate(truths))

    def epoch(self, network: nn.Module, number: int, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        pictures, truths = self._stills
        while True:
            picks = torch.from_numpy(rng.integers(self._held_out, len(pictures), size))
            yield _varied(pictures[picks].float(), truths[picks])

    def validation(self) -> Iterator[Batch]:
        pictures, truths = self._stills
        for picks in torch.split(torch.arange(self._held_out), 256):
            yield pictures[picks].float(), truths[picks]

    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor:
        view, column, row, seen_share = targets[0].T
        # On the border between in view and hidden, either answer will do.
        clear = (seen_share - IN_VIEW_SHARE + 0.1).abs() > 0.1
        view_loss = functional.cross_entropy(outputs[:, : len(VIEWS)], view.long(), reduction="none")
        # Bilinear weights on the four nearest cells have the true place as their weighted middle.
        rows, columns = (
            (1 - (torch.arange(count // MAP_STRIDE).to(place) + 0.5 - place[:, None] / MAP_STRIDE).abs()).relu()
            for count, place in ((HEIGHT, row), (WIDTH, column))
        )
        wanted = (rows[:, :, None] * columns[:, None]).flatten(1)
        place_loss = functional.kl_div(outputs[:, len(VIEWS) :].log_softmax(dim=1), wanted, reduction="none")
        findable = torch.where((view == VIEWS.index("empty")) | (seen_share == NO_PLACE), 0, 0.2 + 0.8 * seen_share)
        return torch.mean(2 * clear * view_loss + findable * place_loss.sum(dim=1))


def _varied(pictures: Tensor, truths: Tensor) -> Batch:
    count = len(pictures)

    def draw(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, 1).uniform_(low, high)

    # Zoom, turn, mirror and shift about the throat, which stays in the picture.
    angle, zoom = torch.randn(count) * 0.12, draw(-0.25, 0.2).exp().flatten()
    matrix = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    matrix = matrix / zoom[:, None, None]
    matrix[:, :, 0] *= draw(-1, 1).sign().view(-1, 1) * draw(0.9, 1.1).view(-1, 1)
    old = torch.where(truths[:, :1] == VIEWS.index("empty"), _SIZE / 2, truths[:, 1:3]).clamp(0 * _SIZE, _SIZE)
    new = (old + torch.randn(count, 2) * 6).clamp(0 * _SIZE + 6, _SIZE - 6)
    grid = torch.stack(torch.meshgrid(torch.arange(WIDTH) + 0.5, torch.arange(HEIGHT) + 0.5, indexing="xy"), -1)
    sources = ((grid.view(1, -1, 2) - new[:, None]) @ matrix.mT + old[:, None]).view(count, HEIGHT, WIDTH, 2)
    sources = sources / _SIZE * 2 - 1
    # Smooth surfaces are interpolated. Edges and holes are not.
    nearest, smooth = (
        functional.grid_sample(pictures + 1, sources, mode, align_corners=False) - 1 for mode in ("nearest", "bilinear")
    )
    pictures = torch.where((nearest > 0) & ((smooth - nearest).abs() < 0.02 * nearest), smooth, nearest)
    pictures = torch.where(pictures > 0, pictures * draw(0.9, 1.1) / zoom.view(-1, 1, 1, 1) ** 0.7, pictures)

    # Cameras that smooth over creases and gaps.
    near = ((pictures > 0) & (pictures < FAR_MM)).float()
    blurred = functional.avg_pool2d(pictures * near, 3, 1, 1) / functional.avg_pool2d(near, 3, 1, 1).clamp(min=1e-3)
    smoothing = draw(0, 1) * (draw(0, 1) < 0.3) * near * ((blurred - pictures).abs() < 40)
    pictures = pictures + smoothing * (blurred - pictures)

    # Any chest will do: below the throat, one row is drawn out downwards at any slope.
    cut = (new[:, 1].view(-1, 1, 1, 1) + draw(4, 12)).long().clamp(max=HEIGHT - 1)
    rows_below = grid[..., 1] - cut
    row = pictures.gather(2, cut.expand(-1, 1, 1, WIDTH))
    drawn_out = torch.where((row > 0) & (row < FAR_MM), (row - draw(-0.5, 6) * rows_below).clamp(min=120), row)
    pictures = torch.where((rows_below > 1) & (draw(0, 1) < 0.25), drawn_out, pictures)

    # A bust without a chest, a camera without holes, and a room that gives no reading.
    below = grid[..., 1] - new[:, 1].view(-1, 1, 1, 1) > draw(12, 120)
    pictures = pictures.masked_fill(below & (pictures > 0), FAR_MM)
    pictures = pictures.masked_fill((draw(0, 1) < 0.15) & (pictures == 0), FAR_MM)
    pictures = pictures.masked_fill((draw(0, 1) < 0.2) & (pictures > draw(650, FAR_MM)), 0)
    # A camera on its side shows a narrow picture once it is turned upright.
    beside = (grid[..., 0] - new[:, 0].view(-1, 1, 1, 1) - draw(-10, 10)).abs() > draw(22, 32)
    pictures = pictures.masked_fill(beside & (draw(0, 1) < 0.08), -1)
    return pictures, torch.cat([truths[:, :1], new, truths[:, 3:]], dim=1)
