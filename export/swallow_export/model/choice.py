"""The keys of a monitor's configuration that say which model runs, and how."""

from pathlib import Path

from pydantic import Field

from swallow_core import places
from swallow_core.config_file import FilePath, read_config
from swallow_core.settings import Crop, Detector, Filters, Strict, Window
from swallow_export.model import chosen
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

    def load_model(self, state_dir: Path | None = None) -> Model:
        """With a `state_dir`, a model that was put to use on the page since takes the place of `model`."""
        found = chosen.load(state_dir) if state_dir else None
        model = found[1] if found and found[0].instead_of == chosen.name_of(self.model) else Model.load(self.model)
        return model.with_settings(self.pipeline.model_dump(exclude_unset=True))

    def runtime_for(self, model: Model) -> RuntimeName:
        """`auto` does not give up a pass on real people for a GPU's precision."""
        only_in_fp32 = model.commissioned("real", "fp32") and not model.commissioned("real", "fp16")
        return "cpu" if self.runtime == "auto" and only_in_fp32 else self.runtime


class _AmongOtherKeys(ModelChoice, extra="ignore"):
    state_dir: FilePath = Field(default_factory=places.state_dir)


def choice_from_options(
    config: Path | None, model: Path | None, runtime: RuntimeName | None
) -> tuple[Model, RuntimeName]:
    """A command's own options win over the configuration file's."""
    given = {name: value for name, value in (("model", model), ("runtime", runtime)) if value}
    choice = read_config(config, _AmongOtherKeys).model_copy(update=given)
    return choice.load_model(choice.state_dir if config and not model else None), choice.runtime
