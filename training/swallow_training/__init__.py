"""Making and judging models: networks, data sets, training, export and the `swallow-model` command."""
