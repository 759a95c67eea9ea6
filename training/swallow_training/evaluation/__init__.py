"""Scoring a model, the rule for a pass, and explanations."""
