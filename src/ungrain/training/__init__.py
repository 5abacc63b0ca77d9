"""Training, in PyTorch. Needs the `train` extra."""
