"""The viewer's routes. All of them lie under a secret path, and answer only the page itself."""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ungrain.errors import UngrainError, cause
from ungrain.request import Strength
from ungrain.viewer.rendering import MAPS, Rendering
from ungrain.viewer.session import Session

UPLOAD_LIMIT = 2 << 30  # bytes
TILE = 256  # pixels; view.js has the same
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create(session: Session, token: str, port: int) -> ASGIApp:
    def number(request: Request, name: str, kind: Callable[[str], Any] = int) -> Any:
        try:
            return kind(request.query_params[name])
        except (KeyError, ValueError) as error:
            raise HTTPException(400, f"{name} must be a number") from error

    def settings(request: Request) -> tuple[int, int, Strength]:
        strength = Strength.of(number(request, "strength", float), number(request, "chroma", float))
        return number(request, "file"), number(request, "model"), strength

    def rendering(request: Request) -> Rendering:
        if (current := session.rendering) is None or current.number != request.path_params["number"]:
            raise HTTPException(410, "Another picture has been opened, perhaps in another tab.")
        return current

    def open_picture(request: Request) -> Response:
        return JSONResponse(session.open(*(number(request, name) for name in ("file", "plane", "model"))))

    def progress(request: Request) -> Response:
        current = rendering(request)
        current.look_at(number(request, "x"), number(request, "y"))
        return JSONResponse({"done": current.done, "tops": current.tops, "error": current.error})

    def tile(request: Request) -> Response:
        """Rows of bytes: noisy and denoised RGB for each pixel, or a map's RGB."""
        current, (layer, level, x, y) = rendering(request), map(request.path_params.get, ("layer", "level", "x", "y"))
        assert level is not None and x is not None and y is not None
        side = TILE << min(level, 20)
        if layer not in ("picture", "stretched", *MAPS) or x * side >= current.width or y * side >= current.height:
            raise HTTPException(404)
        place = (slice(y * side, (y + 1) * side), slice(x * side, (x + 1) * side))
        if layer in MAPS:
            values = current.map_tile(layer, place, side // TILE)
        else:
            values = current.picture_tile(place, side // TILE, stretch=layer == "stretched")
        return Response(
            values.tobytes(), headers={"X-Width": str(values.shape[1])}, media_type="application/octet-stream"
        )

    async def upload(request: Request) -> Response:
        if int(request.headers.get("content-length", UPLOAD_LIMIT + 1)) > UPLOAD_LIMIT:
            raise HTTPException(413, "Files over 2 GiB cannot be dropped here. Open it with: ungrain view FILE")
        entry = session.place_for(request.query_params.get("name", ""))
        try:
            with entry.path.open("wb") as file:
                async for piece in request.stream():
                    await run_in_threadpool(file.write, piece)
        except (OSError, ClientDisconnect) as error:
            shutil.rmtree(entry.path.parent)
            raise HTTPException(400, f"The file could not be taken in: {cause(error)}") from error
        session.entries.append(entry)
        return JSONResponse(session.listing())

    def download(request: Request) -> Response:
        if (index := request.path_params["number"]) >= len(session.saved):
            raise HTTPException(404)
        name = session.saved[index].name.encode(errors="replace").decode()
        return FileResponse(session.saved[index], filename=name, media_type="application/octet-stream")

    routes = [
        Route("/listing", lambda _: JSONResponse(session.listing())),
        Route("/upload", upload, methods=["PUT"]),
        Route("/open", open_picture, methods=["POST"]),
        Route("/progress/{number:int}", progress),
        Route("/tile/{number:int}/{layer}/{level:int}/{x:int}/{y:int}", tile),
        Route("/command", lambda request: JSONResponse(session.command(*settings(request)))),
        Route("/save", lambda request: JSONResponse(session.save(*settings(request))), methods=["POST"]),
        Route("/saved/{number:int}", download),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    handlers = {UngrainError: lambda _, error: PlainTextResponse(str(error), 422)}
    return _guarded(Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers), token, port)


def _guarded(app: ASGIApp, token: str, port: int) -> ASGIApp:
    """The host's name is checked too, since a foreign page can point a name of its own at this machine."""
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, given = Headers(scope=scope), scope["path"].lstrip("/").partition("/")[0]
        own = f"http://{headers.get('host')}"
        allowed = headers.get("host") in hosts and headers.get("origin", own) == own
        if allowed and secrets.compare_digest(given.encode(), token.encode()):
            await app(scope, receive, send_with_headers)
        else:
            await PlainTextResponse("Use the address that ungrain printed.", 403)(scope, receive, send_with_headers)

    return guard
