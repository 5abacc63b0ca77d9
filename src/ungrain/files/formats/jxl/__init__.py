"""JPEG XL, which is read only."""
