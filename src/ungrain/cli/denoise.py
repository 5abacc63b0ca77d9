"""Denoise pictures, or folders of them."""

import argparse
import json
import math
from collections import Counter
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from ungrain.cli import model_options
from ungrain.cli.console import result, say
from ungrain.errors import UsageError

if TYPE_CHECKING:
    from ungrain.batch.plan import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IN", help="pictures and folders")
    add("-o", "--output", type=Path, metavar="OUT", help="a picture's name, or a folder (default: NAME.denoised.EXT)")
    add("--strength", type=float, default=1, metavar="S", help="the share of the noise to remove, 0 to 1 (default: 1)")
    add("--chroma", type=float, metavar="S", help="that share for colour noise (default: the strength)")
    add("--white", type=float, metavar="VALUE", help="the value of full white (default: from the file)")
    add("--format", metavar="EXT", help="write jpg, png, tif or webp (default: the input's format)")
    add("--noise-map", action="store_true", help="also write OUT.sigma.tif (floats) and OUT.sigma.png (in colour)")
    add("--overwrite", action="store_true", help="replace files that are in the way")
    add("--json", action="store_true", help="print one JSON record a file")
    model_options.add(parser)


def run(options: argparse.Namespace) -> int:
    from ungrain.batch import job, local, plan
    from ungrain.denoiser import Strength

    strength = Strength.of(options.strength, options.chroma)
    if options.white is not None and not 0 < options.white < math.inf:
        raise UsageError(f"--white must be a positive number, not {options.white}")
    settings = job.Settings(
        strength, options.white, options.noise_map, summary=options.json, overwrite=options.overwrite
    )
    denoiser = model_options.denoiser(options)
    jobs, settled = plan.plan(options.inputs, options.output, options.format)
    if not (jobs or settled):
        say(f"ungrain: no pictures in {', '.join(map(str, options.inputs))}")
        return 1

    counts: Counter[str] = Counter()
    with tqdm(total=len(jobs), delay=1, leave=False, disable=None, bar_format="{l_bar}{bar}| {remaining} left") as bar:
        outcomes = local.run(
            jobs,
            lambda one, progress: job.do(one, denoiser, settings, progress),
            threads=denoiser.model.threads,
            progress=lambda share: bar.update(min(share, len(jobs) - bar.n)),
        )
        with closing(outcomes):
            for outcome in chain(settled, outcomes):
                counts[outcome.status] += 1
                _report(outcome, as_json=options.json)
    if counts.total() > 1 or counts["already done"]:
        say(", ".join(f"{counts[s]} {s}" for s in ("denoised", "already done", "skipped", "failed") if counts[s]))
    return 1 if counts["failed"] else 0


def _report(outcome: "Outcome", *, as_json: bool) -> None:
    for note in outcome.notes:
        say(f"{outcome.source}: {'skipped: ' * (outcome.status == 'skipped')}{note}")
    if as_json:
        result(json.dumps(outcome.record()))
    elif outcome.target:
        result(str(outcome.target))
