"""What the benchmarks share: test photographs, clocks and tables."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

EXAMPLE = Path(__file__).parents[1] / "examples" / "astronaut.jpg"


def photograph(megapixels: float, source: Path = EXAMPLE) -> np.ndarray:
    """A noisy 3:2 picture of that size, mirrored together from `source`."""
    height = round((megapixels * 1e6 / 1.5) ** 0.5)
    width = round(1.5 * height)
    with Image.open(source) as image:
        tile = np.asarray(image.convert("RGB"))[:height, :width]
    return np.pad(tile, [(0, height - tile.shape[0]), (0, width - tile.shape[1]), (0, 0)], "symmetric")


def copies(folder: Path, megapixels: float, count: int) -> Path:
    folder.mkdir()
    Image.fromarray(photograph(megapixels)).save(folder / "0.jpg", quality=95)
    for number in range(1, count):
        shutil.copy(folder / "0.jpg", folder / f"{number}.jpg")
    return folder


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def command(*arguments: object) -> tuple[float, float]:
    """Run `ungrain`. Gives its seconds, start-up included, and its peak memory in GiB."""
    # Linux starts a child's peak at its parent's size, so a small process stands between.
    relay = "import resource as r, subprocess, sys, time; t = time.perf_counter(); "
    relay += "subprocess.run(sys.argv[1:], check=True, stdout=-3); "
    relay += "print(time.perf_counter() - t, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    line = [sys.executable, "-S", "-c", relay, sys.executable, "-m", "ungrain", *map(str, arguments)]
    seconds, peak = map(float, subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout.split())
    return seconds, peak / 2 ** (30 if os.uname().sysname == "Darwin" else 20)


def table(headings: Sequence[str]) -> None:
    print()
    row(*headings)
    print("|" + "---|" * len(headings))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
