"""Score a model against references, or write a submission for the SIDD or DND benchmark."""

import argparse
from pathlib import Path

from ungrain.atomic import replacing
from ungrain.cli import model_options
from ungrain.cli.console import bar, result
from ungrain.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", nargs="+", type=Path, metavar="SET", help="a folder with noisy/ and clean/, or SIDD's or DND's files")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--clean", type=Path, metavar="DIR", help="the references, where SET holds only noisy pictures")
    kind("--noise", action="append", default=[], metavar="N", help="add noise to clean SETs: 15,25,case1 or paper")
    kind("--submission", type=Path, metavar="OUT", help="write a benchmark's submission: a CSV file, or DND's folder")
    add("--seed", type=int, default=0, metavar="N", help="for the added noise (default: 0)")
    add("--csv", type=Path, metavar="FILE", help="write each picture's scores")
    add("--json", type=Path, metavar="FILE", help="write all scores")
    add("--report", type=Path, metavar="FILE", help="write an HTML page with crops and noise maps")
    add("--overwrite", action="store_true", help="replace files that are in the way")
    model_options.add(parser)


def run(options: argparse.Namespace) -> int:
    from ungrain.evaluation import report, scoring, sets, tables

    targets = [path for path in (options.csv, options.json, options.report, options.submission) if path]
    for path in targets:
        if path.exists() and not options.overwrite and (path.is_file() or any(path.iterdir())):
            raise UsageError(f"{path} already exists; --overwrite replaces it")
    if len(set(targets)) < len(targets):
        raise UsageError("each output needs a name of its own")
    if len(options.sets) > 1 and (options.clean or options.submission):
        raise UsageError("--clean and --submission take one SET")
    if options.seed < 0:
        raise UsageError("--seed must be 0 or more")
    if options.submission:
        return _submit(options)

    denoiser, noises = model_options.denoiser(options), sets.parse_noises(options.noise)
    seen = denoiser.model.card.sidd_scenes
    chosen = [
        test_set
        for path in options.sets
        for test_set in sets.open_sets(path, clean=options.clean, noises=noises, seed=options.seed, seen_scenes=seen)
    ]
    with bar(sum(test_set.count for test_set in chosen), unit="picture") as advance:
        results = [scoring.score(denoiser, test_set, lambda: advance(1)) for test_set in chosen]
    for line in tables.lines(results):
        result(line)

    name = denoiser.name
    for path, render in (
        (options.csv, lambda: tables.as_csv(results)),
        (options.json, lambda: tables.as_json(name, results)),
        (options.report, lambda: report.page(name, results)),
    ):
        if path:
            with replacing(path) as partial:
                partial.write_bytes(render().encode("utf-8", "backslashreplace"))
    return 0


def _submit(options: argparse.Namespace) -> int:
    from ungrain.evaluation import dnd, sidd

    (source,) = options.sets
    if (source / dnd.INFO).is_file():
        dnd.submit(model_options.denoiser(options), source, options.submission)
    elif (blocks := source if source.is_file() else source / sidd.BENCHMARK).is_file():
        sidd.submit(model_options.denoiser(options), blocks, options.submission)
    else:
        raise UsageError(f"{source} holds neither SIDD's {sidd.BENCHMARK} nor DND's {dnd.INFO}")
    result(str(options.submission))
    return 0
