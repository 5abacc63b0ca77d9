"""Serving the viewer on loopback until it is stopped, and clearing up after it."""

import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import uvicorn

from ungrain import files, folders
from ungrain.denoiser import Denoiser
from ungrain.errors import UngrainError, UsageError
from ungrain.viewer import app
from ungrain.viewer.session import Session


def serve(given: Path | None, model: str | None, denoiser: Denoiser, port: int, ready: Callable[[str], None]) -> None:
    """`ready` gets the page's address."""
    if given and not given.exists():
        raise UsageError(f"{given} does not exist")
    pictures = [] if given is None else folders.pictures(given) if given.is_dir() else [given]
    pictures = [path for path in pictures if path == given or not files.is_denoised(path)]
    for name in ("SIGTERM", "SIGHUP"):  # so that these, like Ctrl-C, unwind and clear up
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)

    with (
        suppress(KeyboardInterrupt),
        socket.create_server(("127.0.0.1", port)) as listener,
        tempfile.TemporaryDirectory(prefix="ungrain-") as folder,
        closing(Session(pictures, model, denoiser, Path(folder))) as session,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        threading.Thread(target=_head_start, args=[session], daemon=True).start()
        ready(f"http://127.0.0.1:{port}/{token}/")
        options = uvicorn.Config(
            app.create(session, token, port),
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(options).run([listener])


def _head_start(session: Session) -> None:
    """Begin on the first picture while the browser starts. The page asks for it too, and then hears of any fault."""
    with suppress(UngrainError):
        session.open(0, 0, 0)
