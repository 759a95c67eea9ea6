"""Proving a model on volunteers, and training it if need be. Models run only in child processes."""
