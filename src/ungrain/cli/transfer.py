"""Re-render pictures with other noise: at a chosen level, or like another photograph's."""

import argparse
from pathlib import Path

from ungrain.cli import batch_run, model_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IN", help="pictures and folders, clean or noisy")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a picture's name, or a folder")
    kind = parser.add_mutually_exclusive_group(required=True).add_argument
    kind("--like", type=Path, metavar="NOISY", help="a photograph whose noise is wanted")
    kind("--sigma", type=_level, metavar="S", help="a level in 8-bit steps (0 denoises), or a map's file")
    add("--seed", type=int, default=0, metavar="N", help="for the new noise (default: 0)")
    batch_run.add_arguments(parser)
    model_options.add(parser, default="ntgan")


def _level(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        if not Path(text).is_file():
            raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor a file") from None
        return Path(text)


def run(options: argparse.Namespace) -> int:
    from ungrain.batch.transferring import Transferring

    generator = model_options.denoiser(options)
    task = Transferring(generator, like=options.like, sigma=options.sigma, seed=options.seed)
    return batch_run.run(options, task, generator.model.threads, done="transferred", skip_denoised=False)
