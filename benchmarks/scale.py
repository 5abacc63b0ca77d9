"""How `ungrain denoise` scales: a folder against the in-memory rate, many files, a huge picture, a stack."""

import math
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from common import best_seconds, command, copies, photograph, row, table

import ungrain


def stack(path: Path) -> float:
    """Writes 4.3 GB of float32 planes, with one directory as ImageJ would. Gives the megapixels."""
    plane, shape = photograph(1.6)[:1024, :1024, 1].astype(np.float32), (1030, 1024, 1024)
    tifffile.imwrite(path, (plane for _ in range(shape[0])), shape=shape, dtype="f4", imagej=True, truncate=True)
    return math.prod(shape) / 1e6


def main() -> None:
    picture = photograph(12)
    in_memory = 12 / best_seconds(lambda: ungrain.denoise(picture))
    print(f"ungrain.denoise on 12 MP: {in_memory:.2f} MP/s")
    table(["Input", "Seconds", "MP/s", "Share of the in-memory rate", "Peak GiB"])
    for count, megapixels in ((12, 12), (100, 0.1), (1000, 0.1), (1, 24), (1, 240)):
        with tempfile.TemporaryDirectory() as name:
            seconds, peak = command("denoise", copies(Path(name, "in"), megapixels, count), "-o", Path(name, "out"))
        rate = count * megapixels / seconds
        row(
            f"{count} JPEG of {megapixels} MP",
            f"{seconds:.1f}",
            f"{rate:.2f}",
            f"{rate / in_memory:.0%}",
            f"{peak:.2f}",
        )
    with tempfile.TemporaryDirectory() as name:
        megapixels = stack(Path(name, "stack.tif"))
        seconds, peak = command("denoise", Path(name, "stack.tif"))
    row("A TIFF stack of 4.3 GB", f"{seconds:.1f}", f"{megapixels / seconds:.2f}", "", f"{peak:.2f}")


if __name__ == "__main__":
    main()
