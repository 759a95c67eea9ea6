"""The keys of a monitor's configuration that say which model runs, and how."""

from pathlib import Path

from pydantic import Field

from swallow_core.config_file import FilePath, read_config
from swallow_core.settings import Crop, Detector, Filters, Strict, Window
from swallow_export.model.folder import Model
from swallow_export.runtimes import RuntimeName


class PipelineConfig(Strict):
    """Changes to the model's own settings. Any change voids its pass until it is evaluated again."""

    filters: Filters = Filters()
    crop: Crop = Crop()
    window: Window = Window()
    detector: Detector = Detector()


class ModelChoice(Strict):
    model: FilePath | None = Field(None, description="A model folder; the bundled model unless set")
    runtime: RuntimeName = "auto"
    pipeline: PipelineConfig = PipelineConfig()

    def load_model(self) -> Model:
        return Model.load(self.model).with_settings(self.pipeline.model_dump(exclude_unset=True))


class _AmongOtherKeys(ModelChoice, extra="ignore"):
    pass


def choice_from_options(config: Path | None, model: Path | None, runtime: RuntimeName | None) -> ModelChoice:
    """A command's own options win over the configuration file's."""
    given = {name: value for name, value in (("model", model), ("runtime", runtime)) if value}
    return read_config(config, _AmongOtherKeys).model_copy(update=given)
