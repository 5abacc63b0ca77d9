"""TIFF. tifffile decodes the pixels; the tags are copied whole, which its writer cannot do for EXIF."""
