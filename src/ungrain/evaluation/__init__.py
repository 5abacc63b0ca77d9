"""Scoring a model against references, and writing submissions for benchmarks that keep theirs secret."""
