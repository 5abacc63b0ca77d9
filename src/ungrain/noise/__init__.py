"""Synthetic noise. Pictures here are float32 HWC in 0..1."""
