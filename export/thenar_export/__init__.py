"""Trains Thenar's networks in PyTorch and exports them as a bundle for the SDK."""
