"""`swallowd home`."""

import logging
from pathlib import Path

import click

from swallow_core.command_line import PATH


@click.command()
@click.option("--config", type=PATH, metavar="FILE", help="A YAML file.  [default: every key's default]")
def home(config: Path | None) -> None:
    """Run a home, which keeps one care record for any number of monitors. SIGHUP reads the file again."""
    from swallow_care.records.database import set_up_django
    from swallow_core.config_file import read_config
    from swallow_daemon.site_config import SiteConfig

    settings = read_config(config, SiteConfig)
    set_up_django()
    from swallow_care.service import run

    logging.getLogger("swallow_care").setLevel(logging.INFO)
    run(settings, config)
