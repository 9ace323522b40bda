"""Squidle+'s HTTP API, with time-outs, bounded retries and paging."""

import io
import itertools
import json
import os
import time
from collections.abc import Callable
from typing import Any, Self

import httpx
import pandas as pd

from mmhandfish.utils.errors import InputError

TOKEN_VARIABLE = "SQUIDLE_API_TOKEN"
ATTEMPTS = 4
PAUSE_SECONDS = 1.0  # before the first retry, and between polls
SILENCE_SECONDS, REQUEST_SECONDS, EXPORT_SECONDS = 60.0, 600.0, 1800.0
MAX_BYTES = 10**9
PAGE_SIZE = 500
MEANINGS = {
    404: "not found; check the id, and that this account may see it",
    429: "the server is busy; try again later",
}


class SquidleError(InputError):
    """A request failed. If `transient`, it may succeed after `wait` seconds."""

    def __init__(self, message: str, *, transient: bool = False, wait: float = 0) -> None:
        super().__init__(message)
        self.transient, self.wait = transient, wait


def retrying[T](action: Callable[[], T]) -> T:
    """Run an action that is safe to repeat, pausing twice as long after each transient failure."""
    for attempt in range(ATTEMPTS - 1):
        try:
            return action()
        except SquidleError as error:
            if not error.transient:
                raise
            time.sleep(max(error.wait, PAUSE_SECONDS * 2**attempt))
    return action()


def _explanation(body: bytearray) -> str:
    """The first line of the message in Squidle+'s JSON about a refusal, after a colon; "" if there is none."""
    try:
        return f": {json.loads(body)['message'].strip().splitlines()[0][:120]}"
    except ValueError, TypeError, LookupError, AttributeError:
        return ""


def where(name: str, op: str, value: Any) -> dict[str, Any]:
    return {"name": name, "op": op, "val": value}


class Client:
    """A connection to one server. The token, from the environment, is sent to that server alone."""

    def __init__(self, host: str) -> None:
        try:
            self.host = httpx.URL(host if "://" in host else f"https://{host}")
        except httpx.InvalidURL as error:
            raise InputError(f"{host}: not a server's address: {error}") from None
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError(f"{TOKEN_VARIABLE} holds characters that no token has")
        if self._token and self.host.scheme != "https" and self.host.host not in ("localhost", "127.0.0.1", "::1"):
            raise InputError(f"{host}: the token is only sent over https")
        hooks = {"request": [self._authorise]}
        self._http = httpx.Client(timeout=SILENCE_SECONDS, follow_redirects=True, event_hooks=hooks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def _is_server(self, url: httpx.URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.host.scheme, self.host.host, self.host.port)

    def _authorise(self, request: httpx.Request) -> None:
        """Runs again after each redirect, which would otherwise carry the header along."""
        request.headers.pop("X-auth-token", None)
        if self._token and self._is_server(request.url):
            request.headers["X-auth-token"] = self._token

    def _error(self, url: object, cause: object, **details: Any) -> SquidleError:
        message = f"{str(url).partition('?')[0]}: {cause}"
        message = message.replace(self._token, "…") if self._token else message
        return SquidleError("".join(filter(str.isprintable, " ".join(message.split())))[:400], **details)

    def fetch(self, address: str, method: str = "GET", **options: Any) -> bytes:
        """One attempt at a path on the server, or at a full URL."""
        deadline, body = time.monotonic() + REQUEST_SECONDS, bytearray()
        try:
            address = str(self.host.join(address))
            with self._http.stream(method, address, follow_redirects=method == "GET", **options) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_BYTES or time.monotonic() > deadline:
                        raise self._error(address, f"over {MAX_BYTES // 10**9} GB or {REQUEST_SECONDS:.0f} s")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            transient = isinstance(error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError)
            cause = "no answer in time" if isinstance(error, httpx.TimeoutException) else f"no connection ({error})"
            raise self._error(address, f"{cause}. Check the network and the address", transient=transient) from None
        if response.is_success:
            return bytes(body)
        status, wait = response.status_code, response.headers.get("Retry-After", "")
        meaning = MEANINGS.get(status, "the server has a fault; try again later" if status >= 500 else "refused")
        if status in (401, 403) and self._is_server(response.url):
            meaning = f"refused; {TOKEN_VARIABLE} must hold the API token of an account with access"
        cause = f"{meaning} (HTTP {status}{_explanation(body) if status < 500 else ''})"
        transient = status in (408, 429) or status >= 500
        raise self._error(address, cause, transient=transient, wait=min(int(wait), 60) if wait.isdecimal() else 0)

    def _object(self, path: str, body: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(body))
        except ValueError, TypeError:
            raise self._error(self.host.join(path), "the answer is not Squidle+'s JSON") from None

    def get(self, path: str, **params: Any) -> dict[str, Any]:
        return self._object(path, retrying(lambda: self.fetch(path, params=params or None)))

    def post(self, path: str, payload: dict[str, Any]) -> dict[str, Any]:
        """Never retried here: a request whose answer was lost may still have taken effect."""
        return self._object(path, self.fetch(path, "POST", json=payload, headers={"Accept": "application/json"}))

    def objects(self, path: str, *filters: dict[str, Any]) -> list[dict[str, Any]]:
        """Every page of a list, in a fixed order so that no object falls between two pages."""
        query = json.dumps({"filters": filters, "order_by": [{"field": "id", "direction": "asc"}]})
        found: dict[int, dict[str, Any]] = {}
        for page in itertools.count(1):
            answer, before = self.get(path, q=query, page=page, results_per_page=PAGE_SIZE), len(found)
            try:
                found |= {item["id"]: item for item in answer["objects"]}
                if page >= answer["total_pages"]:
                    break
            except KeyError, TypeError:
                raise self._error(self.host.join(path), "the answer is not a Squidle+ list") from None
            if len(found) == before:
                raise self._error(self.host.join(path), f"page {page} of {answer['total_pages']} adds nothing")
        return list(found.values())

    def export(self, path: str, columns: list[str]) -> pd.DataFrame:
        """A CSV export, as text. Most servers queue a task for it, and older ones answer at once."""
        params = {
            "template": "dataframe.csv",
            "include_columns": json.dumps(columns),
            "f": json.dumps({"operations": [{"module": "pandas", "method": "json_normalize"}]}),
        }
        body = retrying(lambda: self.fetch(path, params=params))
        try:
            if body.lstrip().startswith(b"{"):
                task = self._object(path, body)
                self._wait(path, task["status_url"])
                body = retrying(lambda: self.fetch(task["result_url"]))
            table = pd.read_csv(io.BytesIO(body), dtype="str", na_filter=False)
        except pd.errors.EmptyDataError:
            return pd.DataFrame(columns=columns, dtype="str")
        except KeyError, pd.errors.ParserError, UnicodeError:
            raise self._error(self.host.join(path), "the answer is neither a task nor CSV") from None
        return table.reindex(columns=columns, fill_value="").astype("str")

    def _wait(self, path: str, status_url: str) -> None:
        deadline = time.monotonic() + EXPORT_SECONDS
        while time.monotonic() < deadline:
            status = self.get(status_url)
            if status.get("status") == "done" and status.get("result_available"):
                return
            if status.get("status") == "error":
                raise self._error(self.host.join(path), f"the export failed: {status.get('message')}")
            time.sleep(PAUSE_SECONDS)
        raise self._error(self.host.join(path), f"the export was not ready after {EXPORT_SECONDS / 60:.0f} min")
