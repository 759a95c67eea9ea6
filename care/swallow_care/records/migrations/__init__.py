"""Numbered changes to the care records. Each release that adds one raises `database.FORMAT`."""
