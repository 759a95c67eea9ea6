"""Tables as spreadsheets save them, and text that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from swallow_core.errors import UserError

Rows = list[tuple[int, list[str]]]
"""Each row's line number and cells. Empty rows are left out."""

MAX_TABLE_BYTES = 16 << 20

# Where a spreadsheet may start a cell, whichever separator it expects, and a formula follows.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]{0,1000}[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def readings(path: Path) -> Iterator[Rows]:
    """The table as each separator would divide it. The caller knows the right one by its header."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UserError(f"{path} is over {MAX_TABLE_BYTES >> 20} MB, too large for a table.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    lines, unclosed_at = io.StringIO(text).readlines(), None
    for separator in "\t;,|":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, last_line = [], 0
        try:
            for row in reader:
                # A quote that is never closed takes in the rows after it.
                if reader.line_num > last_line + 1:
                    next(csv.reader(lines[last_line : reader.line_num], reader.dialect, strict=True))
                if "".join(row).strip():
                    rows.append((reader.line_num, [cell.strip() for cell in row]))
                last_line = reader.line_num
        except csv.Error:
            unclosed_at = last_line + 1
            continue
        yield rows
    if unclosed_at:
        raise UserError(f'{path}, line {unclosed_at}: a cell starts with a " that is not closed, or is far too long.')


def is_comment(row: list[str], header: list[str]) -> bool:
    """A row that fills the columns is data, even if it is numbered `# 1`."""
    numbered = re.fullmatch(r"# *\d+\.?", row[0])
    return row[0].startswith("# ") and not (any(row[1:]) and (numbered or len(row) >= len(header)))


def words(text: str) -> str:
    """Whatever its letter case, spacing and punctuation."""
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


def whole_number(cell: str) -> int | None:
    """As a spreadsheet may show one: 12, 12.0, 12,00 or 1.2E+01."""
    if not re.fullmatch(r"\d{1,9}([.,]\d{1,15})?(e\+?0?\d)?", cell, re.IGNORECASE):
        return None
    value = float(cell.replace(",", "."))
    return int(value) if value.is_integer() else None


def as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", cell)
