"""The local server: its guard, its pictures, and how it starts."""

import json
import socket
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mmhandfish.review.pictures import Pictures
from mmhandfish.utils.errors import InputError

STATIC = Path(__file__).parent / "static"
PAGES = Environment(loader=PackageLoader("mmhandfish.review", "pages"), autoescape=True)
LOOPBACK = "127.0.0.1"
OWN_NAMES = (LOOPBACK, "localhost")
DEFAULT_PORT = 8765
MAX_BODY = 1_000_000  # bytes
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Json(JSONResponse):
    """In ASCII, since the names of folders need not be valid UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


class Guard:
    """Keeps other web pages that the user has open from reading the survey or making decisions."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    @staticmethod
    def refusal(headers: Headers) -> Response | None:
        host = headers.get("host", "")
        name, _, port = host.partition(":")  # any port, since an SSH tunnel may change it
        if name.lower() not in OWN_NAMES or not (port or "80").isdecimal():
            return Json({"detail": f"open this page as http://{LOOPBACK}"}, 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return Json({"detail": "requests from other pages are refused"}, 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            return Json({"detail": f"a request must state its length, of at most {MAX_BODY:,} bytes"}, 413)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = self.refusal(Headers(scope=scope)) if "headers" in scope else None
        await (refusal or self.app)(scope, receive, with_headers)


def create_app(page: str, job: Mapping[str, Any], routes: APIRouter, pictures: Pictures) -> FastAPI:
    """Serve `page`, "scan" or "conversion", at /, `job` at /api/job, and `routes` under /api/{job["id"]}.

    The id keeps a tab that was left open, and the browser's cache, from mixing up two jobs on one port.
    """
    app = FastAPI(openapi_url=None, default_response_class=Json)
    app.add_middleware(Guard)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> Response:
        return Json({"detail": str(error)}, 400)

    @app.get("/")
    def index() -> Response:
        return HTMLResponse(PAGES.get_template(f"{page}.html").render(page=page))

    @app.get("/api/job")
    def describe() -> Response:
        return Json(job)

    @routes.get("/picture/{frame}")
    def picture(
        frame: int,
        window: Annotated[str, Query(pattern=r"^([0-9]{1,6},){3}[0-9]{1,6}$")],
        size: Annotated[int, Query(ge=1)] = 16384,
        enhance: str = "",
    ) -> Response:
        jpeg = pictures.jpeg(frame, [int(number) for number in window.split(",")], size, enhance)
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    app.include_router(routes, prefix=f"/api/{job['id']}")
    return app


def listen(port: int | None) -> socket.socket:
    """On loopback only. Without a `port`, the usual one is tried first, so an open tab finds a restarted server."""
    try:
        listener = socket.create_server((LOOPBACK, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise InputError(f"cannot listen on port {port}; choose another with --port: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an acknowledgement
    return listener


def address(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}/"


def http_server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5))


def serve(app: FastAPI, listener: socket.socket, browser: bool) -> None:
    """Return when the user presses Ctrl+C."""
    if browser:
        threading.Thread(target=webbrowser.open, args=[address(listener)], daemon=True).start()
    with suppress(KeyboardInterrupt):
        http_server(app).run([listener])
