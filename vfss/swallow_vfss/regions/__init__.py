"""From a study's frames to what the Xception is shown of each."""
