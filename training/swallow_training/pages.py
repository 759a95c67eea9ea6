"""Templates for the reports that stand alone as HTML files."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def templates_in(package: str) -> Environment:
    """They may extend `page.html`."""
    loaders = [PackageLoader(name, ".") for name in (package, "swallow_training")]
    return Environment(loader=ChoiceLoader(loaders), autoescape=True, undefined=StrictUndefined)
