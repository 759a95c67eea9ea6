"""The pages that a radiologist reads: one for each study, and an index of a folder."""

from swallow_training.pages import templates_in

TEMPLATES = templates_in(__name__)
