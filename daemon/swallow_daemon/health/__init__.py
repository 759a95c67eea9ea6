"""Whether the stream is good enough for an ordinary swallow to be found. `CheckedPipeline` gives the verdict."""
