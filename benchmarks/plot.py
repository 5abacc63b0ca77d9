"""Quality on CC15 against speed, as SVG."""

import math
from typing import NamedTuple


class Point(NamedTuple):
    name: str
    speed: float  # times the VDN paper's D-Net
    psnr: float
    ours: bool


_VDN = 35.84  # published; its speed is the unit
_PUBLISHED = {"NTGAN": 37.33, "CBDNet": 36.44}  # not timed here
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 740, 20, 340


def _x(speed: float) -> float:
    return _LEFT + (_RIGHT - _LEFT) * math.log(speed / 0.7) / math.log(600 / 0.7)


def _y(psnr: float) -> float:
    return _BOTTOM - (_BOTTOM - _TOP) * (psnr - 35.5) / 3


def _text(x: float, y: float, words: object, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="#222">{words}</text>'


def _dot(speed: float, psnr: float, fill: str, edge: str) -> str:
    return f'<circle cx="{_x(speed):.0f}" cy="{_y(psnr):.0f}" r="5" fill="{fill}" stroke="{edge}" stroke-width="1.5"/>'


def quality_against_speed(points: list[Point]) -> str:
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="760" height="390" style="font: 13px sans-serif">',
        '<rect width="760" height="390" fill="white"/>',
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 40, "Times the speed of VDN's D-Net in PyTorch", "middle"),
        f'<g transform="translate(16 180) rotate(-90)">{_text(0, 0, "CC15, dB", "middle")}</g>',
    ]
    for speed in (1, 3, 10, 30, 100, 300):
        parts += [f'<path d="M{_x(speed):.0f} {_TOP}V{_BOTTOM}" stroke="#e4e4e4"/>']
        parts += [_text(_x(speed), _BOTTOM + 18, speed, "middle")]
    for psnr in (35.5, 36, 36.5, 37, 37.5, 38, 38.5):
        parts += [f'<path d="M{_LEFT} {_y(psnr):.0f}H{_RIGHT}" stroke="#e4e4e4"/>']
        parts += [_text(_LEFT - 8, _y(psnr) + 4, f"{psnr:.1f}", "end")]
    for name, psnr in _PUBLISHED.items():
        parts += [f'<path d="M{_LEFT} {_y(psnr):.0f}H{_RIGHT}" stroke="#777" stroke-dasharray="5 4"/>']
        parts += [_text(_LEFT + 6, _y(psnr) - 6, f"{name}: published, not timed")]
    parts += [_dot(1, _VDN, "white", "#555"), _text(_x(1) + 10, _y(_VDN) + 4, "VDN: published score")]
    for name, speed, psnr, ours in points:
        model, _, precision = name.partition(" in ")
        colour = ("#8fb8de" if precision else "#1565b0") if ours else "#555"
        parts += [_dot(speed, psnr, colour, colour)]
        parts += [_text(_x(speed), _y(psnr) + (20 if precision else -11), precision or model, "middle")]
    return "\n".join([*parts, "</svg>\n"])
