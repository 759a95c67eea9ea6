"""The words and drawings that templates use. Everything put into a template is escaped."""

from typing import Any

from jinja2 import Environment, StrictUndefined

from swallow_care.policy import bedside, trends
from swallow_care.policy.alerts import RULES
from swallow_care.policy.figures import TEXTURES
from swallow_care.policy.meals import KINDS
from swallow_care.records import meals, residents
from swallow_care.web import charts


def figure(value: float | None, form: str = ".1f", unit: str = "", absent: str = "not enough seen") -> str:
    return absent if value is None else f"{value:{form}}{unit}"


def texture(level: int | None) -> str:
    return "Not recorded" if level is None else f"Level {level}: {TEXTURES.get(level, 'unknown')}"


def environment(**options: Any) -> Environment:
    options.update(undefined=StrictUndefined, auto_reload=False, trim_blocks=True)
    made = Environment(**options)
    made.globals.update(
        figure=figure,
        texture=texture,
        charts=charts,
        bedside=bedside,
        trends=trends,
        RULES=RULES,
        KINDS=KINDS,
        TEXTURES=TEXTURES,
        COUGHING=meals.COUGHING,
        HELP=meals.HELP,
        LONGEST_NOTE=meals.LONGEST_NOTE,
        LONGEST_NAME=residents.LONGEST_NAME,
    )
    return made
