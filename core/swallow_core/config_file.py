"""Reading a YAML file into a checked tree of settings."""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from swallow_core.errors import UserError
from swallow_core.settings import first_problem

_Tree = TypeVar("_Tree", bound=BaseModel)

MAX_BYTES = 64 << 10
_CHOICES = ("kind", "script", "conditions", "runtime", "method")  # Keys whose values may be in any letter case.
_NAMES = ("device", "name")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("is not a path")
    return Path(info.context or "", os.path.expanduser(path))  # noqa: PTH111 Path's own raises for an unknown user.


FilePath = Annotated[Path, AfterValidator(_beside_the_file)]


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for its field to read, so that a serial such as 012345 is not taken as octal."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few lines of aliases to aliases can stand for gigabytes.
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="put a value that starts with * in quotes", problem_mark=mark)
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if key.value in _NAMES and value.id == "scalar" and value.style is None:
                _refuse_a_number_lost_as_a_comment(value.end_mark)
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"{name} is set twice", problem_mark=key.start_mark)
            seen.add(name)
        # A key with nothing after it keeps its default.
        values = {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}
        return values | {key: values[key].lower() for key in _CHOICES if isinstance(values.get(key), str)}


def _refuse_a_number_lost_as_a_comment(end: Any) -> None:
    if re.match(r"[ \t]+#\d", end.buffer[end.pointer :]):
        raise yaml.MarkedYAMLError(problem="# starts a comment, so put a name with one in quotes", problem_mark=end)


def read_config(path: Path | None, tree: type[_Tree]) -> _Tree:
    """Relative paths in the file start from its folder. Without a file, every key has its default."""
    if path is None:
        return tree()
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES >> 10} kB, too large for a configuration.")
    try:
        return tree.model_validate(yaml.load(content, _Loader) or {}, context=path.parent)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{path} is not YAML text, or is nested too deeply. Save it as UTF-8.") from None
    except ValidationError as error:
        raise UserError(f"{path}: {_explain(error, tree)}") from None


def _explain(error: ValidationError, tree: type[BaseModel]) -> str:
    unknown = next((problem["loc"] for problem in error.errors() if problem["type"] == "extra_forbidden"), None)
    if unknown is None:
        return first_problem(error)
    *parents, key = (str(part) for part in unknown)
    section: Any = tree
    for parent in parents:
        section = get_args(section)[0] if parent.isdecimal() else section.model_fields[parent].annotation
    close = difflib.get_close_matches(key.lower(), section.model_fields, n=1)
    advice = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(section.model_fields)}."
    return f"{'.'.join([*parents, key])} is not a key. {advice}"
