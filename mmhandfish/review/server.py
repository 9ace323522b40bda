"""The local server: its guard, its token, and how it starts."""

import hmac
import html
import json
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from platformdirs import user_state_path
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mmhandfish.review.decisions import PRIVATE
from mmhandfish.utils.errors import InputError

STATIC = Path(__file__).parent / "static"
LOOPBACK = "127.0.0.1"
OWN_NAMES = (LOOPBACK, "localhost")
DEFAULT_PORT = 8765
MAX_BODY = 1_000_000  # bytes
SECRET_BYTES = 32
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Json(JSONResponse):
    """In ASCII, since the names of folders need not be valid UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


class Guard:
    """Keeps the machine's other users, and other web pages, from reading the survey or making decisions.

    The token comes with each request. A cookie would also go to other users' servers, since cookies ignore ports.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token.encode()

    def refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        name, _, port = host.partition(":")  # any port, since an SSH tunnel may change it
        if name.lower() not in OWN_NAMES or not (port or "80").isdecimal():
            return Json({"detail": f"open this page as http://{LOOPBACK}"}, 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return Json({"detail": "requests from other pages are refused"}, 403)
        public = request.scope["path"].startswith("/static/")
        if not public and not hmac.compare_digest(request.query_params.get("token", "").encode(), self.token):
            return Json({"detail": "open the whole address that mmhandfish printed, with its token"}, 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            return Json({"detail": f"a request must state its length, of at most {MAX_BODY:,} bytes"}, 413)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = self.refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, with_headers)


def token_for(path: Path) -> str:
    """This user's token for a review. It outlasts a restart, so that an open tab carries on.

    It is derived from a secret in the user's own state folder, and is random if there can be none.
    """
    file, secret = user_state_path("mmhandfish") / "review-secret", secrets.token_bytes(SECRET_BYTES)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(PRIVATE)
        if len(stored := file.read_bytes()) == SECRET_BYTES:
            secret = stored
        else:
            file.write_bytes(secret)
    return hmac.new(secret, os.fsencode(path.resolve()), "sha256").hexdigest()[:48]


def create_app(routes: APIRouter, token: str) -> FastAPI:
    """Serve the page at /, and `routes` under /api."""
    app = FastAPI(openapi_url=None, default_response_class=Json)
    app.state.token = token
    app.add_middleware(Guard, token=token)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.include_router(routes, prefix="/api")

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> Response:
        return Json({"detail": str(error)}, 400)

    @app.get("/")
    def index() -> Response:
        return FileResponse(STATIC / "index.html")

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


def address(app: FastAPI, listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={app.state.token}"


def http_server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5))


@contextmanager
def opened_in_browser(url: str) -> Iterator[None]:
    """Open the page through a private file that leads to it, since every user can read a browser's command line.

    The file is in the home folder, and not hidden, as browsers that are packaged in a sandbox can read no other.
    """
    file = Path.home() / f"mmhandfish-{secrets.token_hex(4)}.html"
    removal = threading.Timer(60, file.unlink, [True])
    removal.daemon = True
    with suppress(OSError):  # the address is printed either way
        file.touch(PRIVATE, exist_ok=False)
        file.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">')
        threading.Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()
        removal.start()
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()
