"""What the other packages share: frames, recordings, labels, preprocessing and scores."""
