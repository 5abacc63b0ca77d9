"""JPEG, with the further images and data that cameras store after the first."""
