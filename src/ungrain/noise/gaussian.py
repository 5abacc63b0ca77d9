"""Gaussian noise, white or with the spatially varying levels of the VDN paper's section 4.1."""

import numpy as np


def add(clean: np.ndarray, sigma: float | np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`clean` plus independent noise in every channel, neither clipped nor rounded. `sigma` is a number or HW1."""
    return clean + np.asarray(sigma, np.float32) * rng.standard_normal(clean.shape, dtype=np.float32)


def bump_map(height: int, width: int, low: float, high: float, rng: np.random.Generator) -> np.ndarray:
    """One of the paper's training maps, as HW1: a Gaussian bump between two levels drawn from low..high."""
    spread = rng.uniform(0.25, 0.75) * max(height, width)
    rows, columns = (np.exp(-((np.arange(n) - rng.uniform(0, n)) ** 2) / (2 * spread**2)) for n in (height, width))
    bump = np.outer(rows, columns)
    floor, peak = np.sort(rng.uniform(low, high, 2))
    peak += 5 / 255  # as in the authors' code: a map is never constant
    return (floor + (peak - floor) * (bump - bump.min()) / np.ptp(bump)).astype(np.float32)[..., None]


def _peaks(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    u, v = 6 * columns / 255 - 3, 6 * rows / 255 - 3

    def hill(x: float, y: float) -> np.ndarray:
        return np.exp(-((u - x) ** 2) - (v - y) ** 2)

    return 3 * (1 - u) ** 2 * hill(0, -1) - 10 * (u / 5 - u**3 - v**5) * hill(0, 0) - hill(-1, 0) / 3


def _waves(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.sin(1 + 9 * columns / 255) + np.cos(1 + 19 * rows / 255)


def _mixture(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A Gaussian in each cell of an 8x8 grid, placed by the authors' generator and seed."""
    across, down, spread = np.random.RandomState(10000).random_sample((3, 64, 1, 1))
    cell_row, cell_column = np.divmod(np.arange(64)[:, None, None], 8)
    distance = (columns - 32 * (cell_column + across)) ** 2 + (rows - 32 * (cell_row + down)) ** 2
    variance = (16 + 16 * spread) ** 2
    return (np.exp(-distance / (2 * variance)) / variance).sum(0)


CASES = {"case1": _peaks, "case2": _waves, "case3": _mixture}


def case_map(case: str, height: int, width: int) -> np.ndarray:
    """One of the paper's three test maps, as HW1, from 10 to 75 of 255. No bundled model is trained on them."""
    grid = CASES[case](*np.ogrid[:256, :256])
    grid = np.interp(grid, (grid.min(), grid.max()), (10 / 255, 75 / 255))
    down, across = (np.maximum(0, 1 - abs(np.linspace(0, 255, n)[:, None] - np.arange(256))) for n in (height, width))
    return (down @ grid @ across.T).astype(np.float32)[..., None]  # bilinear resizing
