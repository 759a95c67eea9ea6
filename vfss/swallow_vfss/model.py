"""A VFSS model: the usual folder, whose `finder` segments the spine and whose `network` scores the ROI."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from swallow_core.settings import Strict
from swallow_export.model.card import BaseCard
from swallow_export.model.folder import ModelFolder

BUNDLED = Path(__file__).parent / "bundled"

Size = Literal["full", "narrow"]


class Settings(Strict):
    """No source gives the paper's values, so all of these are our own."""

    version: Literal[1, 2] = Field(1, description="2 tracks the spine, and shows the Xception what has changed")
    work_px: int = Field(ge=64, le=2048, description="The longer side that a frame is brought to")
    clahe_clip: float = Field(2.0, gt=0, le=100)
    clahe_tiles: int = Field(8, ge=1, le=32, description="Along each side")
    spine_px: int = Field(ge=32, le=1024, description="Side of the U-Net's input")
    roi_px: int = Field(ge=64, le=1024, description="Side of the ROI as the Xception sees it")
    roi_side: float = Field(3.4, gt=0, le=10, description="In square roots of the spine's area")
    roi_drop: float = Field(0.1, ge=-1, le=1, description="Of the ROI's middle below the spine's, in ROI sides")
    threshold: float = Field(0.5, gt=0, lt=1, description="The score at which a frame is positive")
    peak_s: float = Field(0.13, gt=0, le=5, description="How long positive frames must last to make a peak")

    def peak_frames(self, fps: float) -> int:
        return round(self.peak_s * fps)

    @property
    def layers(self) -> int:
        """Of the Xception's input."""
        return 1 if self.version == 1 else 2


SETTINGS: dict[Size, Settings] = {
    "full": Settings(version=2, work_px=640, spine_px=256, roi_px=299),
    "narrow": Settings(version=2, work_px=320, spine_px=160, roi_px=128),
}


class Card(BaseCard):
    kind: Literal["vfss"] = "vfss"
    size: Size
    settings: Settings


class Model(ModelFolder[Card]):
    @classmethod
    def load(cls, folder: Path | None = None) -> "Model":
        return cls(folder or BUNDLED, *cls.read(folder or BUNDLED, Card))

    @property
    def shapes(self) -> tuple[tuple[int, ...], int]:
        settings = self.card.settings
        return (1, settings.layers, settings.roi_px, settings.roi_px), 1

    @property
    def fingerprint(self) -> str:
        return self.card.digest(self.card.settings.model_dump_json())
