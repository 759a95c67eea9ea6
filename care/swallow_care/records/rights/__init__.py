"""A resident's rights over their data: to be given it, and to have it erased."""
