"""The layers of the CPU runtime's X3D."""
