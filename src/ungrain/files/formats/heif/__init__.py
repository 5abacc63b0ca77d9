"""AVIF and HEIC, which share the HEIF container. Both are read only."""
