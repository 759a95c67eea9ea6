"""The home's side of its link to each monitor."""
