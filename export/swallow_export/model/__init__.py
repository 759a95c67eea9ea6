"""A model folder and its card."""
