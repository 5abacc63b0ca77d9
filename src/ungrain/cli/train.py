"""Train a model by a recipe. Run the same command again to go on after a stop."""

import argparse
from pathlib import Path

from ungrain.cli.console import result
from ungrain.errors import UsageError, needing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="RECIPE", help="a TOML file, a bundled recipe's name, or a .run folder to go on with")
    add("-o", "--output", type=Path, metavar="MODEL.onnx", help="default: the recipe's name, in this folder")
    add("--data", type=Path, metavar="DIR", help="where the recipe's folders are (default: beside a recipe file)")
    add("--start", metavar="M", help="go on from this bundled model or model file")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, metavar="N", help="train for this many steps, not the recipe's budget")
    budget.add_argument("--minutes", type=float, metavar="N", help="train for this long, not the recipe's budget")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a recipe key, as in loss.window=11")
    add("--device", metavar="D", help="cpu, cuda, cuda:N or mps (default: cuda if there is one, else cpu)")
    add("--compile", action="store_true", help="use torch.compile: faster steps, for a slow start and a C++ compiler")
    add("--overwrite", action="store_true", help="start afresh, replacing the model file and its run")


def run(options: argparse.Namespace) -> int:
    with needing_extra("Training", "train"):
        from ungrain.training import checkpoint, loop, recipe, session

    overrides: dict[str, object] = {}
    if options.start is not None:
        overrides["start"] = options.start
    if options.steps is not None or options.minutes is not None:
        overrides["budget"] = {"steps": options.steps, "minutes": options.minutes}
    if (path := Path(options.recipe)).suffix == ".run" and (path / loop.CHECKPOINT).exists():
        if overrides or options.set or options.output or options.overwrite:
            raise UsageError("a run goes on as it began: give only --data, --device or --compile with its folder")
        chosen, output = checkpoint.recipe_of(path / loop.CHECKPOINT), path.with_suffix(".onnx")
    else:
        path = recipe.locate(options.recipe)
        chosen, output = recipe.load(path, options.set, **overrides), options.output or Path(f"{path.stem}.onnx")
    summary = session.train(
        chosen,
        output,
        root=options.data or (Path() if path.parent == recipe.BUNDLED else path.parent),
        device_name=options.device,
        compiled=options.compile,
        overwrite=options.overwrite,
    )
    if summary:
        result(f"{output}: {summary['steps']} steps, validation {summary['validation_psnr']} dB")
    return 0
