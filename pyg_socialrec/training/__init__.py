"""Gradient descent on an objective: epochs, stopping, checkpoints and workers."""
