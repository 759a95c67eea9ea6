"""From depth frames to the network's input: finding the throat, cropping it, and sampling windows."""
