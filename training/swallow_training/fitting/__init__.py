"""Training: the loop, the recipes, and a task for each network."""
