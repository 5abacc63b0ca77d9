"""What the commands that work through files share: their options, progress bar and summing up."""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from ungrain.cli.console import bar, result, say

if TYPE_CHECKING:
    from ungrain.batch.job import Task
    from ungrain.batch.plan import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", metavar="EXT", help="write jpg, png, tif or webp (default: the input's format)")
    add("--overwrite", action="store_true", help="replace files that are in the way")
    add("--json", action="store_true", help="print one JSON record a file")


def run(
    options: argparse.Namespace,
    task: "Task",
    threads: int,
    *,
    done: str,
    skip_denoised: bool,
    elsewhere: Callable[..., Generator["Outcome", None, None]] | None = None,
) -> int:
    """`elsewhere` runs the jobs in place of this machine."""
    from ungrain.batch import job, local, plan

    jobs, settled = plan.plan(options.inputs, options.output, options.format, skip_denoised=skip_denoised)
    if not (jobs or settled):
        say(f"ungrain: no pictures in {', '.join(map(str, options.inputs))}")
        return 1

    counts: Counter[str] = Counter()
    with bar(len(jobs), delay=1, bar_format="{l_bar}{bar}| {remaining} left") as advance:
        do = partial(job.do, task=task, overwrite=options.overwrite, done=done)
        outcomes = (elsewhere or partial(local.run, do=do, threads=threads))(jobs=jobs, progress=advance)
        with closing(outcomes):
            for outcome in chain(settled, outcomes):
                counts[outcome.status] += 1
                _report(outcome, as_json=options.json)
    if counts.total() > 1 or counts["already done"]:
        say(", ".join(f"{counts[s]} {s}" for s in (done, "already done", "skipped", "failed") if counts[s]))
    return 1 if counts["failed"] else 0


def _report(outcome: "Outcome", *, as_json: bool) -> None:
    for note in outcome.notes:
        say(f"{outcome.source}: {'skipped: ' * (outcome.status == 'skipped')}{note}")
    if as_json:
        result(json.dumps(outcome.record()))
    elif outcome.target:
        result(str(outcome.target))
