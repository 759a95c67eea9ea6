"""The monitor's side of its link to a home."""
