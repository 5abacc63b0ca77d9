"""Lines for the terminal. Results go to stdout; everything else goes to stderr."""

import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO


@contextmanager
def bar(total: int, **options: Any) -> Iterator[Callable[[float], object]]:
    """Gives what moves a progress bar on. Away from a terminal there is none, and tqdm's slow import is saved."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total, leave=False, **options) as shown:
        yield lambda share: shown.update(min(share, total - shown.n))


def say(line: str) -> None:
    _write(line, sys.stderr)


def result(line: str) -> None:
    _write(line, sys.stdout)


def _write(line: str, stream: TextIO) -> None:
    """Control characters, as a file name or a card may hold, are shown rather than obeyed."""
    text = "".join(ascii(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in line)
    encoding = stream.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    if sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(text, stream)
    else:
        print(text, file=stream)
    stream.flush()
