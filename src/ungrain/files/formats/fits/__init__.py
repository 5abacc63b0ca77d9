"""FITS. Astropy parses and compresses; headers, and whatever is not denoised, are copied byte for byte."""
