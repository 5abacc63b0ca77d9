"""Denoising files and folders: `plan` names the outputs, `job` does one file, `local` does many at once."""
