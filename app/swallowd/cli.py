"""The `swallowd` command."""

import logging

import click

from swallow_core.command_line import Commands
from swallowd.commands.analyze import analyze
from swallowd.commands.backup import backup
from swallowd.commands.demo import demo
from swallowd.commands.doctor import doctor
from swallowd.commands.erase import erase
from swallowd.commands.export import export
from swallowd.commands.history import history
from swallowd.commands.home import home
from swallowd.commands.invite import invite
from swallowd.commands.keys import keys
from swallowd.commands.listen import listen
from swallowd.commands.merge import merge
from swallowd.commands.pair import pair
from swallowd.commands.record import record
from swallowd.commands.report import report
from swallowd.commands.restore import restore
from swallowd.commands.review import review
from swallowd.commands.run import run
from swallowd.commands.setup_code import setup_code
from swallowd.commands.tablet import tablet
from swallowd.commands.token import token


@click.group(
    cls=Commands,
    commands=[
        analyze,
        backup,
        demo,
        doctor,
        erase,
        export,
        history,
        home,
        invite,
        keys,
        listen,
        merge,
        pair,
        record,
        report,
        restore,
        review,
        run,
        setup_code,
        tablet,
        token,
    ],
)
@click.version_option(package_name="swallowd")
def main() -> None:
    """Detect swallows in depth video of the throat."""
    logging.getLogger("swallow_daemon").setLevel(logging.INFO)
