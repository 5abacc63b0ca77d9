"""List the bundled models, or show one model's card."""

import argparse
import json

from ungrain.cli.console import result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="a bundled model or a model file, to show its whole card")


def run(options: argparse.Namespace) -> int:
    from ungrain.model import Model, bundled

    if options.model:
        print(json.dumps(json.loads(Model(options.model).card.to_json()), indent=2))
        return 0
    for name in bundled():
        card = Model(name).card
        result(f"{name:11} {card.parameters / 1e6:.2f} M weights  {card.description}")
    return 0
