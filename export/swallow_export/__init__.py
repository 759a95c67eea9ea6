"""A deployable model: its folder and card, its FP16 and TensorRT forms, and the runtimes."""
