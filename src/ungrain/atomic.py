"""Writing a file so that its name never stands for a partial one."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SUFFIX = ".ungrain-partial"


def _stem(path: Path) -> str:
    return "." + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]  # short, however long the name is


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its name only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_stem(path)}-{os.urandom(4).hex()}{_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def sweep(paths: Iterable[Path]) -> None:
    """Remove what a killed process left of its attempts to write `paths`."""
    stems = defaultdict(set)
    for path in paths:
        stems[path.parent].add(_stem(path))
    for folder, ours in stems.items():
        with suppress(OSError):
            for partial in folder.glob(f".*{_SUFFIX}"):
                if partial.name.partition("-")[0] in ours:
                    partial.unlink()
