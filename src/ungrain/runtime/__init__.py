"""Running a model file's graph."""

import os
import re
from collections.abc import Callable
from functools import cache

import numpy as np

from ungrain.errors import UsageError

# A float32 HWC tile for each of the graph's inputs, to its outputs, each HWC. Safe to call from several threads.
# The outputs may be the runtime's own buffers, which the same thread's next call overwrites.
Runner = Callable[..., list[np.ndarray]]


def cores() -> int:
    """The processors that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_first_process = cache(os.getpid)


def refuse_if_forked() -> None:
    """A runtime's threads do not follow a fork, and the child would wait for them for ever."""
    if _first_process() != os.getpid():
        raise UsageError('a process that has denoised cannot be forked: use multiprocessing\'s "spawn" or "forkserver"')


def check_device(name: str) -> None:
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise UsageError(f"unknown device {name!r}: choose cpu, cuda, cuda:N or mps")
