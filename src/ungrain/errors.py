"""The errors that ungrain raises on purpose. Their messages are written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class UngrainError(Exception):
    """Something that the user can put right. The command prints it as one line, with no traceback."""


class UsageError(UngrainError, ValueError):
    """An argument, array or recipe that cannot be used."""


class FileError(UngrainError):
    """A picture that cannot be read or written. The message gives the cause; the caller names the file."""


class ModelError(UngrainError):
    """A model that cannot be found, opened or run."""


class Stopped(BaseException):
    """Raised by a progress callback, to end work that is no longer wanted."""


def missing_extra(purpose: str, extra: str) -> str:
    """The message for an optional dependency that is not installed."""
    return f"{purpose} needs the '{extra}' extra: in ungrain's source folder, run  pip install \".[{extra}]\""


@contextmanager
def needing_extra(purpose: str, extra: str) -> Iterator[None]:
    """Around the imports of an optional feature."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UngrainError(missing_extra(purpose, extra)) from error


def cause(error: BaseException) -> str:
    """What went wrong, in a few words and without a file's name."""
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return str(error) if isinstance(error, UngrainError) else f"{type(error).__name__}: {error}"
