"""The monitor: its pipeline, sources, journal, sockets and metrics, and the `swallowd` command."""
