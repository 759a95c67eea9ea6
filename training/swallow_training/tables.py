"""Tables that read well in a terminal and paste as Markdown."""

import math
from collections.abc import Sequence

from tabulate import tabulate


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def cell(value: object) -> object:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return "undefined"
        return f"{value:.3f}" if isinstance(value, float) else value

    return tabulate([[cell(value) for value in row] for row in rows], headers, "github", disable_numparse=True)
