"""Labelled video, and the crops and targets that are made from it."""
