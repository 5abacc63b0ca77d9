"""Learn a camera's noise from its noisy pictures alone, and write a model for it."""

import argparse
import math
from pathlib import Path

from ungrain.cli.console import result, say
from ungrain.errors import UsageError, needing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pictures", type=Path, metavar="NOISY_DIR", help="a folder of pictures with the same kind of noise, or one")
    add("-o", "--output", type=Path, required=True, metavar="MODEL.onnx", help="the model file to write")
    add("--minutes", type=float, default=10, metavar="N", help="the time to take (default: 10)")
    add("--model", metavar="M", help="the bundled model or model file to start from (default: photo or mono)")
    add("--seed", type=int, default=0, metavar="N", help="for the training patches (default: 0)")
    add("--device", metavar="D", help="cpu, cuda, cuda:N or mps (default: cuda if there is one, else cpu)")
    add("--overwrite", action="store_true", help="replace files that are in the way")


def run(options: argparse.Namespace) -> int:
    if not 0 < options.minutes < math.inf or options.seed < 0:
        raise UsageError("--minutes must be above 0, and --seed 0 or more")
    with needing_extra("Adapting", "train"):
        from ungrain.training.adapt import adapt

    adapt(
        options.pictures,
        options.output,
        start=options.model,
        minutes=options.minutes,
        seed=options.seed,
        device_name=options.device,
        overwrite=options.overwrite,
        say=say,
    )
    result(str(options.output))
    return 0
