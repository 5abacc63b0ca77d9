"""The errors that ungrain raises on purpose. Their messages are written for the user."""


class UngrainError(Exception):
    """Something that the user can put right. The command prints it as one line, with no traceback."""


class UsageError(UngrainError, ValueError):
    """An argument, array or recipe that cannot be used."""


class FileError(UngrainError):
    """A picture that cannot be read or written. The message gives the cause; the caller names the file."""


class ModelError(UngrainError):
    """A model that cannot be found, opened or run."""


def missing_extra(purpose: str, extra: str) -> str:
    """The message for an optional dependency that is not installed."""
    return f"{purpose} needs the '{extra}' extra: in ungrain's source folder, run  pip install \".[{extra}]\""
