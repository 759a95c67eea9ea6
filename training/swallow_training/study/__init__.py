"""The paper's comparison of networks and activations."""
