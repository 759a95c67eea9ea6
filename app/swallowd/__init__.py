"""The swallowd command."""
