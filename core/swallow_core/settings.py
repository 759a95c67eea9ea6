"""Everything between a frame and an event that can be set. A model's card holds the values it was made for."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from swallow_core.errors import UserError


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Filters(Strict):
    """The defaults are the SDK's and the paper's."""

    spatial_alpha: float = Field(0.5, gt=0, le=1, description="Weight of a pixel against its neighbour")
    spatial_delta: float = Field(20, gt=0, le=100, description="An edge, in 1/32 pixel of disparity")
    spatial_iterations: int = Field(2, ge=0, le=5, description="Sweeps in all four directions")
    temporal_alpha: float = Field(0.4, gt=0, le=1, description="Weight of a frame against earlier ones")
    temporal_delta: float = Field(20, gt=0, le=100, description="A change, in 1/32 pixel of disparity")
    fill_holes: bool = Field(True, description="Give holes the farthest neighbouring depth")


class Crop(Strict):
    method: Literal["throat", "centroid"] = Field("throat", description="The throat finder's, or the paper's")
    in_view_check: bool = Field(True, description="Let the throat finder decide whether a throat is in view")
    far_mm: float = Field(600, ge=100, le=2000, description="Anything further away is background")
    size_px: int = Field(224, ge=32, le=448, description="Side of the crop")
    above_px: int = Field(168, ge=0, le=448, description="Centroid: how far the crop reaches above it")
    hold_px: float = Field(6, ge=0, le=100, description="Centroid: how far it moves before the crop does")
    field_mm: float = Field(150, ge=50, le=400, description="Throat: the crop's side at the throat's range")
    hold_mm: float = Field(12, ge=0, le=100, description="Throat: how far it moves before the crop does")


class Encoding(Strict):
    name: Literal["relief", "range"] = Field("relief", description="The skin's movement, or the paper's depth")
    version: Literal[1, 2] = Field(1, description="2 adds the neck's shape, and measures from the median")
    size_px: int = Field(56, ge=16, le=448, description="Side of the network's input")
    relief_share: float = Field(0.45, gt=0, le=1, description="Relief: width of the local mean, of the crop")
    scale_mm: float = Field(1.2, gt=0, le=100, description="Relief: the movement at which input saturates")

    @property
    def shape_layers(self) -> int:
        """How many layers of the input come before the window's frames."""
        return int(self.version >= 2)


class Window(Strict):
    length_s: float = Field(1.6, ge=0.4, le=4, description="How much video the network sees at once")
    snippets: int = Field(4, ge=1, le=16, description="Parts of the window")
    frames_per_snippet: int = Field(2, ge=1, le=8, description="Frames taken from each")
    hop_s: float = Field(0.2, ge=0.03, le=0.2, description="Time between windows")
    # A setting that is newer than a released card is left out at its default, so that the card's passes hold.
    growth: float = Field(
        1, ge=1, le=2, exclude_if=lambda growth: growth == 1, description="Each snippet's length, of the next one's"
    )

    @property
    def frames(self) -> int:
        return self.snippets * self.frames_per_snippet


class Detector(Strict):
    vote_threshold: float = Field(0.5, gt=0, lt=1, description="The score at which a window votes")
    threshold: float = Field(0.8, gt=0, lt=1, description="The score that an event's best windows must reach")
    min_votes: int = Field(2, ge=1, le=10, description="How many windows must reach it")
    min_gap_s: float = Field(0.6, ge=0.2, le=2, description="Midpoints closer than this are one swallow")
    kind_threshold: float = Field(0.85, gt=0.5, le=1, description="Below this share, the kind is unknown")


class Settings(Strict):
    filters: Filters = Filters()
    crop: Crop = Crop()
    encoding: Encoding = Encoding()
    window: Window = Window()
    detector: Detector = Detector()

    @model_validator(mode="after")
    def _crop_shrinks_evenly(self) -> "Settings":
        if self.crop.size_px % self.encoding.size_px:
            raise ValueError(f"crop.size_px must be a multiple of the network's {self.encoding.size_px}")
        return self

    @property
    def input_shape(self) -> tuple[int, ...]:
        return 1, 1, self.encoding.shape_layers + self.window.frames, self.encoding.size_px, self.encoding.size_px

    @property
    def needs_finder(self) -> bool:
        return self.crop.method == "throat" or self.crop.in_view_check


_Section = TypeVar("_Section", bound=Strict)


def merged(section: _Section, changes: Mapping[str, Any], context: str) -> _Section:
    """A checked copy with nested `changes`, of which None changes nothing."""

    def merge(old: dict[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
        return old | {
            key: merge(old[key], value) if isinstance(value, Mapping) else value
            for key, value in new.items()
            if value is not None
        }

    try:
        return section.model_validate(merge(section.model_dump(), changes))
    except ValidationError as error:
        raise UserError(f"{context}: {first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"])
    return f"{where}{': ' * bool(where)}{problem['msg'].removeprefix('Value error, ')}."
