"""From a camera, a recording or the simulator into the frame ring."""
