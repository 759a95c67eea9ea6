"""`swallowd doctor`."""

from pathlib import Path

import click

from swallowd.commands.options import config_option


@click.command()
@config_option
@click.option("--self-test", is_flag=True, help="Also run the camera and the pipeline, and list versions.")
@click.option("--seconds", type=click.FloatRange(1, 3600), default=10, show_default=True, help="Of the self-test.")
@click.option("--software", is_flag=True, help="Check only the model and the libraries, as an upgrade does.")
@click.option("--home", is_flag=True, help="The file is a home's. Once it has run, that is known without this.")
def doctor(config: Path | None, software: bool, self_test: bool, seconds: float, home: bool) -> None:
    """Check the installation, and give the cure for each finding. Exits with 1 if there is a problem."""
    from itertools import chain

    from swallow_daemon.config import load_config
    from swallowd.checks import self_test as hardware_test
    from swallowd.checks.home import HomeDoctor, is_a_home
    from swallowd.checks.monitor import MonitorDoctor

    settings, problems = load_config(config), 0
    if home or is_a_home(settings.state_dir):
        findings = HomeDoctor(settings).findings(software_only=software)
    else:
        checks = MonitorDoctor(settings)
        findings = checks.findings(software_only=software)
        if self_test:
            findings = chain(findings, hardware_test.self_test(checks, seconds))
    for finding in findings:
        click.echo(finding)
        problems += finding.level == "problem"
    if problems:
        raise click.exceptions.Exit(1)
