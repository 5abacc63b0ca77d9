"""Lines for the terminal. Results go to stdout; everything else goes to stderr."""

import sys
import unicodedata
from typing import TextIO

from tqdm import tqdm


def say(line: str) -> None:
    _write(line, sys.stderr)


def result(line: str) -> None:
    _write(line, sys.stdout)


def _write(line: str, stream: TextIO) -> None:
    """Control characters, as a file name or a card may hold, are shown rather than obeyed."""
    text = "".join(ascii(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in line)
    encoding = stream.encoding or "utf-8"
    tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding), stream)
    stream.flush()
