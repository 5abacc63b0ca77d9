"""The `ungrain` command. Each subcommand's module has `add_arguments` and `run`, and imports its work lazily."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence

from ungrain import __version__
from ungrain.cli import adapt, denoise, evaluate, models, train, transfer, view
from ungrain.cli.console import say
from ungrain.errors import UngrainError, UsageError, cause

COMMANDS = {
    command.__name__.rpartition(".")[2]: command
    for command in (denoise, view, adapt, transfer, train, evaluate, models)
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ungrain", description="Remove the noise from pictures.")
    parser.add_argument("--version", action="version", version=f"ungrain {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.add_arguments(commands.add_parser(name, help=command.__doc__, description=command.__doc__))
    options = parser.parse_args(arguments)
    atexit.register(gc.freeze)  # collecting garbage on the way out is a tenth of a small job's time
    try:
        return COMMANDS[options.command].run(options)
    except UngrainError as error:
        for line in f"ungrain: {error}".split("\n"):
            say(line)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:  # the reader of stdout has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, MemoryError) as error:
        path = getattr(error, "filename", None)
        say(f"ungrain: {f'{path}: ' if path else ''}{cause(error)}")
        return 1
    except KeyboardInterrupt:
        resumes = options.command in ("denoise", "transfer", "train")
        unless = ", without --overwrite," * (options.command == "train" and options.overwrite)
        say("ungrain: interrupted" + f"; the same command{unless} goes on from here" * resumes)
        return 130
