"""The words and drawings that templates use. Everything put into a template is escaped."""

from typing import Any

from jinja2 import Environment, StrictUndefined

from swallow_care.policy import bedside, roles, trends
from swallow_care.policy.alerts import RULES
from swallow_care.policy.figures import DRINK_LEVELS, FOOD_LEVELS, TEXTURES
from swallow_care.policy.meals import KINDS
from swallow_care.records import diary, history, meals, residents
from swallow_care.records.models import Resident
from swallow_care.web import charts, forms


def figure(value: float | None, form: str = ".1f", unit: str = "", absent: str = "not enough seen") -> str:
    return absent if value is None else f"{value:{form}}{unit}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def texture(level: int | None) -> str:
    return "Not recorded" if level is None else f"Level {level}: {TEXTURES.get(level, 'unknown')}"


def levels(resident: Resident) -> str:
    def words(level: int | None, names: dict[int, str]) -> str:
        return "not recorded" if level is None else f"level {level}, {(TEXTURES | names)[level].lower()}"

    return f"Food: {words(resident.texture, FOOD_LEVELS)}. Drinks: {words(resident.drink_level, DRINK_LEVELS)}."


def environment(**options: Any) -> Environment:
    options.update(undefined=StrictUndefined, auto_reload=False, trim_blocks=True)
    made = Environment(**options)
    made.globals.update(
        figure=figure,
        megabytes=megabytes,
        texture=texture,
        levels=levels,
        charts=charts,
        forms=forms,
        roles=roles,
        ACTIONS=history.ACTIONS,
        changes_in=history.in_words,
        SIGNS=diary.SIGNS,
        FOOD_LEVELS=FOOD_LEVELS,
        DRINK_LEVELS=DRINK_LEVELS,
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
