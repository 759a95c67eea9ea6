"""The API for other systems in the home."""
