"""`python -m swallowd` is the command."""

from swallowd.cli import main

main()
