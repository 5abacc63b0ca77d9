"""Keeps the codecs' log messages off stderr while ungrain calls them, and at no other time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_inside = ContextVar("inside", default=False)


def _outside(record: logging.LogRecord) -> bool:
    return not _inside.get()


@contextmanager
def quiet() -> Iterator[None]:
    for name in ("imagecodecs", "tifffile"):
        logging.getLogger(name).addFilter(_outside)
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)
