"""Import this before the records' models, in a program that pytest does not run."""

from swallow_care.records.database import opened, set_up_django

__all__ = ["opened"]

set_up_django()
