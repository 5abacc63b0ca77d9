"""Keeps the codecs' log messages off stderr while ungrain calls them, and at no other time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_inside = ContextVar("inside", default=False)
# Found once: Ctrl-C inside getLogger can leave logging's lock held, and every other thread then waits for ever.
_LOGGERS = [logging.getLogger(name) for name in ("imagecodecs", "tifffile")]


def _outside(record: logging.LogRecord) -> bool:
    return not _inside.get()


@contextmanager
def quiet() -> Iterator[None]:
    for logger in _LOGGERS:
        logger.addFilter(_outside)
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)
