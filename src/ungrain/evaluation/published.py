"""Published PSNR figures, shown beside ungrain's own. None of them was measured here."""

SOURCES = "Yue et al. (2019), tables 1 to 3; for cc15, Zhao, Lun and Lam (2020)"

_SIZES = {"set5": 5, "live1": 29, "cbsd68": 68, "cc15": 15, "sidd validation": 1280}
_METHODS = ("VDN", "FFDNet, told the noise", "DnCNN-B")
_SYNTHETIC = {  # for each method: Set5, LIVE1, CBSD68
    "case1": ((30.39, 29.22, 29.02), (30.16, 28.99, 28.78), (29.85, 28.81, 28.73)),
    "case2": ((29.80, 28.82, 28.67), (29.60, 28.58, 28.43), (29.04, 28.18, 28.15)),
    "case3": ((29.74, 28.65, 28.46), (29.54, 28.39, 28.22), (29.13, 28.17, 28.11)),
    "15": ((34.34, 33.94, 33.90), (34.30, 33.96, 33.85), (34.04, 33.72, 33.87)),
    "25": ((32.24, 31.50, 31.35), (32.10, 31.37, 31.21), (31.88, 31.23, 31.22)),
    "50": ((29.47, 28.36, 28.19), (29.25, 28.10, 27.95), (28.95, 27.95, 27.91)),
}
_FIGURES = {
    (name, noise): {method: row[column] for method, row in zip(_METHODS, rows, strict=True)}
    for noise, rows in _SYNTHETIC.items()
    for column, name in enumerate(("set5", "live1", "cbsd68"))
} | {
    ("cc15", "real"): {"VDN": 35.84, "CBDNet": 36.44, "NTGAN": 37.33},
    ("sidd validation", "real"): {"VDN": 39.28},
}


def figures(name: str, noise: str, count: int) -> dict[str, float]:
    """Each method's PSNR on the set of this name. A subset has none."""
    return _FIGURES.get((name.lower(), noise), {}) if _SIZES.get(name.lower()) == count else {}
