"""`swallowd report`."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path

import click

from swallow_core.command_line import PATH
from swallowd.commands.options import command_line_user, config_option, opened_resident


@click.command()
@click.argument("resident", required=False)
@config_option
@click.option("--days", type=click.IntRange(1, 36500), default=14, show_default=True)
@click.option("--csv", "as_csv", is_flag=True, help="A row for each meal. An --out that ends in .csv means the same.")
@click.option("--out", type=PATH, metavar="FILE", help="A new file.  [default: standard output]")
def report(resident: str | None, config: Path | None, days: int, as_csv: bool, out: Path | None) -> None:
    """Write RESIDENT's one-page referral summary, as HTML to print, or their meals as CSV."""
    with opened_resident(config, resident) as (chosen, local):
        from swallow_care.records import history
        from swallow_care.web.report import referral_csv, referral_html

        write = referral_csv if as_csv or (out and out.suffix.lower() == ".csv") else referral_html
        content = write(chosen, days, time.time(), local)
        history.note(
            command_line_user(), "exported", "meals as CSV" if write is referral_csv else "a referral summary", chosen
        )
    with out.open("xb") if out else nullcontext(sys.stdout.buffer) as file:
        file.write(content)
