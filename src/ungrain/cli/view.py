"""Look at pictures before and after denoising, in the browser."""

import argparse
import threading
import webbrowser
from pathlib import Path

from ungrain.cli import model_options
from ungrain.cli.console import result, say
from ungrain.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", nargs="?", type=Path, metavar="IN", help="a picture or a folder; more can be dropped on the page")
    add("--port", type=int, default=0, metavar="N", help="the port on 127.0.0.1 (default: any free one)")
    add("--no-browser", action="store_true", help="only print the address")
    model_options.add(parser)


def run(options: argparse.Namespace) -> int:
    from ungrain.viewer import server

    def ready(address: str) -> None:
        result(address)
        say("Press Ctrl-C to stop.")
        if not options.no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    if options.port not in range(2**16):
        raise UsageError("--port must be from 0 to 65535")
    server.serve(options.input, options.model, model_options.denoiser(options), options.port, ready)
    return 0
