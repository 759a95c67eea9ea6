"""A model joined to preprocessing and detection, with the checks on its stream."""
