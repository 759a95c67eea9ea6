"""Seeded, labelled depth video of a person at a table. Millimetres; x is across, y up and z forward."""
