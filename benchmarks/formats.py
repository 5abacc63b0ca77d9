"""Each kind of file and each command, end to end, on a small and a large picture."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from astropy.io import fits
from common import EXAMPLE, command, photograph, row, table
from PIL import Image

SIZES = (0.3, 12)


def deep(picture: np.ndarray) -> np.ndarray:
    """16 bits, with noise in the lower eight, as a raw developer leaves."""
    return picture * np.uint16(256) + np.random.default_rng(0).integers(256, size=picture.shape, dtype=np.uint16)


def planes(picture: np.ndarray) -> np.ndarray:
    rows, columns = (extent // 256 for extent in picture.shape[:2])
    green = deep(picture[: rows * 256, : columns * 256, 1]) >> 4
    return green.reshape(rows, 256, columns, 256).swapaxes(1, 2).reshape(-1, 256, 256)


def saved(mode: str = "RGB", **options: object) -> Callable[[Path, np.ndarray], object]:
    return lambda path, picture: Image.fromarray(picture).convert(mode).save(path, **options)


# A name, a suffix, how to write such a file, and the command with its options.
CASES: list[tuple[str, str, Callable[[Path, np.ndarray], object], str]] = [
    ("JPEG", "jpg", saved(quality=95), "denoise"),
    ("JPEG, `photo-fast`", "jpg", saved(quality=95), "denoise --model photo-fast"),
    ("JPEG, with `--noise-map`", "jpg", saved(quality=95), "denoise --noise-map"),
    ("JPEG, with `--json`", "jpg", saved(quality=95), "denoise --json"),
    ("JPEG, progressive", "jpg", saved(quality=95, progressive=True), "denoise"),
    ("JPEG, grey", "jpg", saved("L", quality=95), "denoise"),
    ("JPEG, CMYK", "jpg", saved("CMYK", quality=95), "denoise"),
    ("PNG", "png", saved(compress_level=1), "denoise"),
    ("PNG, with alpha", "png", saved("RGBA", compress_level=1), "denoise"),
    ("PNG, 16-bit", "png", lambda path, x: path.write_bytes(imagecodecs.png_encode(deep(x), level=1)), "denoise"),
    ("WebP", "webp", saved(quality=90, method=0), "denoise"),
    ("WebP, lossless", "webp", saved(lossless=True, method=0, quality=0), "denoise"),
    ("AVIF", "avif", saved(quality=85, speed=10), "denoise"),
    ("HEIC", "heic", saved(quality=70, enc_params={"preset": "ultrafast"}), "denoise"),
    ("JPEG XL", "jxl", lambda path, x: path.write_bytes(imagecodecs.jpegxl_encode(x, distance=1, effort=1)), "denoise"),
    ("TIFF, 16-bit", "tif", lambda path, x: tifffile.imwrite(path, deep(x)), "denoise"),
    ("TIFF, 16-bit, Deflate", "tif", lambda path, x: tifffile.imwrite(path, deep(x), compression="zlib"), "denoise"),
    ("TIFF, float", "tif", lambda path, x: tifffile.imwrite(path, deep(x) / np.float32(65535)), "denoise"),
    ("TIFF, grey stack of 256 x 256", "tif", lambda path, x: tifffile.imwrite(path, planes(x), imagej=True), "denoise"),
    ("FITS, grey", "fits", lambda path, x: fits.writeto(path, deep(x[..., 1]).astype("f4")), "denoise"),
    ("`transfer --sigma`, JPEG", "jpg", saved(quality=95), "transfer --sigma 10"),
    ("`transfer --like`, JPEG", "jpg", saved(quality=95), f"transfer --like {EXAMPLE}"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photo", type=Path, default=EXAMPLE, help="the picture to time")
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    options = parser.parse_args()
    pillow_heif.register_heif_opener()
    pictures = [photograph(megapixels, options.photo) for megapixels in SIZES]
    table(["File to file", *(f"{megapixels} MP, seconds" for megapixels in SIZES), "Peak GiB"])
    for name, suffix, write, line in (case for case in CASES if options.only in case[0]):
        runs = []
        for picture in pictures:
            with tempfile.TemporaryDirectory() as folder:
                write(source := Path(folder, f"in.{suffix}"), picture)
                runs.append(command(*line.split(maxsplit=2), source, "-o", Path(folder, "out")))
        row(name, *(f"{seconds:.1f}" for seconds, _ in runs), f"{runs[-1][1]:.2f}")


if __name__ == "__main__":
    main()
