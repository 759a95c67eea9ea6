"""`swallowd history`."""

import json
import time
from pathlib import Path

import click

from swallowd.commands.options import config_option


@click.command()
@config_option
@click.option("--days", type=click.FloatRange(0, 36500, min_open=True), default=1, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print every span, one a line.")
def history(config: Path | None, days: float, as_json: bool) -> None:
    """Show when the throat was not watched, including when the daemon was down."""
    from swallow_daemon.clock import DAY_S, rfc3339
    from swallow_daemon.config import load_config
    from swallow_daemon.journal.history import describe, history

    spans = history(load_config(config).state_dir, time.time() - days * DAY_S, time.time())
    if not as_json:
        click.echo(describe(spans))
    for span in spans if as_json else []:
        seconds = span.seconds and round(span.seconds, 3)
        click.echo(
            json.dumps({"state": span.state, "time": rfc3339(span.start_s), "seconds": seconds, "detail": span.detail})
        )
