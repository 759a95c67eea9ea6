"""The daemon's monitor over files and frames, as fast as it will go, and what it found."""
