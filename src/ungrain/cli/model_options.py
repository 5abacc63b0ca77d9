"""The options that choose a model and how it runs."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ungrain.denoiser import Denoiser


def add(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        "--model",
        default=default,
        metavar="M",
        help=f"a bundled model or a model file (default: {default or 'photo or mono'})",
    )
    parser.add_argument("--device", default="cpu", metavar="D", help="cpu (default), or through PyTorch: cuda, mps")
    parser.add_argument("--precision", default="auto", metavar="P", help="auto (default), float32, bfloat16 or int8")
    parser.add_argument("--threads", type=int, metavar="N", help="cores to use (default: all)")


def denoiser(options: argparse.Namespace) -> "Denoiser":
    from ungrain.denoiser import Denoiser

    return Denoiser(options.model, device=options.device, precision=options.precision, threads=options.threads)
