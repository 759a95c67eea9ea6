"""TimeSformer and ViViT, from Hugging Face's transformers. They are built from settings: nothing is fetched."""

from typing import Any

import torch
from torch import Tensor, nn

from swallow_core.errors import UserError
from swallow_export.privacy import import_quietly


class _FramesFirst(nn.Module):
    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, clip: Tensor) -> Tensor:
        return torch.as_tensor(self.classifier(clip.transpose(1, 2)).logits)


def timesformer(*, outputs: int, frames: int, size_px: int) -> nn.Module:
    """The base size, with divided space-time attention."""
    library, shape = _library("TimeSformer", 16, outputs, frames, size_px)
    config = library.TimesformerConfig(**shape, patch_size=16, attention_type="divided_space_time")
    return _FramesFirst(library.TimesformerForVideoClassification(config))


def vivit(*, outputs: int, frames: int, size_px: int) -> nn.Module:
    """Patches of 8. The paper gives no other size, so width and depth are chosen to land near its 3.05 M."""
    library, shape = _library("ViViT", 8, outputs, frames, size_px)
    sizes = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768, "num_hidden_layers": 5}
    config = library.VivitConfig(**shape, **sizes, tubelet_size=[2, 8, 8])
    return _FramesFirst(library.VivitForVideoClassification(config))


def _library(name: str, patch_px: int, outputs: int, frames: int, size_px: int) -> tuple[Any, dict[str, int]]:
    if size_px % patch_px:
        raise UserError(f"{name} needs an input size that is a multiple of {patch_px}, such as 32, 112 or 224.")
    shape = {"num_labels": outputs, "num_frames": frames, "image_size": size_px, "num_channels": 1}
    return import_quietly("transformers"), shape
