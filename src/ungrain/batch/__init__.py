"""Runs over files and folders: `plan` names the outputs, `job` does a task to one file, `local` does many at once."""
