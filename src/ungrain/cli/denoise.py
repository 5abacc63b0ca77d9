"""Denoise pictures, or folders of them."""

import argparse
from functools import partial
from pathlib import Path

from ungrain.cli import batch_run, model_options
from ungrain.errors import needing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IN", help="pictures and folders")
    add("-o", "--output", type=Path, metavar="OUT", help="a picture's name, or a folder (default: NAME.denoised.EXT)")
    add("--strength", type=float, default=1, metavar="S", help="the share of the noise to remove, 0 to 1 (default: 1)")
    add("--chroma", type=float, metavar="S", help="that share for colour noise (default: the strength)")
    add("--white", type=float, metavar="VALUE", help="the value of full white (default: from the file)")
    add("--noise-map", action="store_true", help="also write OUT.sigma.tif (floats) and OUT.sigma.png (in colour)")
    add("--scheduler", metavar="ADDRESS", help="spread the files over the Dask cluster at tcp://HOST:PORT")
    batch_run.add_arguments(parser)
    model_options.add(parser)


def run(options: argparse.Namespace) -> int:
    from ungrain.batch.denoising import Denoising
    from ungrain.pixels import check_white
    from ungrain.request import Strength

    strength = Strength.of(options.strength, options.chroma)
    check_white(options.white)
    denoiser = model_options.denoiser(options)
    task = Denoising(denoiser, strength, options.white, options.noise_map, summary=options.json)
    elsewhere = None
    if options.scheduler:
        with needing_extra("A cluster", "cluster"):
            from ungrain.batch import cluster
        elsewhere = partial(cluster.run, options.scheduler, task=task, overwrite=options.overwrite)
    return batch_run.run(
        options, task, denoiser.model.threads, done="denoised", skip_denoised=True, elsewhere=elsewhere
    )
