"""Metadata blocks, edited as little as possible and otherwise carried as bytes."""
