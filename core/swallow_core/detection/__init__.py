"""From the network's outputs to swallows."""
