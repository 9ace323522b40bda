"""A loopback Squidle+ and a separate image host, written from the source of the `sqapi` client."""

import io
import json
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from PIL import Image

from mmhandfish.squidle import client as client_module

TOKEN = "secret-token"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        token, payload = self.headers.get("X-auth-token"), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append((self.command, url.path, token))
        faults = server.faults[self.command, url.path]
        fault = faults.pop(0) if faults else None
        if isinstance(fault, tuple):
            return self.reply(*fault)
        if fault == "stall":
            return time.sleep(0.5)
        status, body = server.answer(url.path, dict(parse_qsl(url.query)), payload and json.loads(payload), token)
        if fault != "lose the answer":
            self.reply(status, body, cut=fault == "cut short")

    do_POST = do_GET

    def reply(self, status, body=b"", headers=None, cut=False):
        self.send_response(status)
        if not isinstance(body, bytes):
            self.send_header("Content-Type", "application/json")
            body = json.dumps(body).encode()
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:-20] if cut else body)


class Server(ThreadingHTTPServer):
    """`faults[method, path]` lists what goes wrong with the next requests."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.faults = f"http://127.0.0.1:{self.server_port}", [], defaultdict(list)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, *_):
        content = io.BytesIO()
        Image.new("RGB", (200, 100)).save(content, "JPEG")
        return 200, content.getvalue()


def holds(item, condition):
    value, wanted = item.get(condition["name"]), condition["val"]
    return {
        "eq": lambda: value == wanted,
        "in": lambda: value in wanted,
        "ilike": lambda: value.lower() == wanted.lower(),
        "any": lambda: any(holds(other, wanted) for other in value),
    }[condition["op"]]()


class Squidle(Server):
    def __init__(self, image_host):
        super().__init__()
        self.image_host, self.queues_exports, self.statuses = image_host, True, []
        parent = {"id": 1, "parent_id": None, "media_collection": {"id": 5}, "label_scheme": {"id": 7}}
        labels = [
            {"id": 13450, "name": "Handfish", "label_scheme_id": 2},
            {"id": 9, "name": "Handfish", "label_scheme_id": 3},
        ]
        self.tables = {"media": [], "annotation": [], "annotation_set": [parent], "label": labels}

    def add_media(self, key, deployment="dive1", url=None):
        number = len(self.tables["media"]) + 100
        media = {"id": number, "key": key, "path_best": url or f"{self.image_host.url}/{number}.JPG/"}
        media |= {"deployment_id": 3, "deployment": {"key": deployment}, "media_collections": [{"id": 5}]}
        self.tables["media"].append(media | {"pose": {"lat": -43.5, "lon": 148.0}, "timestamp_start": "2020-01-02"})
        return self.tables["media"][-1]

    def annotate(self, media, annotation_set=1, label=13450, x=0.25, y=0.5, **fields):
        number = len(self.tables["annotation"]) + 1
        point = {"id": number, "x": x, "y": y, "media_id": media["id"], "media": media, "pose": media["pose"]}
        annotation = {"id": number, "annotation_set_id": annotation_set, "point": point, "needs_review": False}
        self.tables["annotation"].append(annotation | {"label": {"id": label, "name": f"L{label}"}} | fields)
        return point

    def answer(self, path, query, payload, token):
        if token != TOKEN:
            return 401, {"message": f"Unknown token {token}"}
        if path == "/api/point":
            pixels, label = payload["pixels"], payload["annotation_label"]
            (media,) = (media for media in self.tables["media"] if media["id"] == payload["media_id"])
            position = pixels["col"] / pixels["width"], pixels["row"] / pixels["height"]
            return 201, self.annotate(media, label["annotation_set_id"], label["label_id"], *position, sent=payload)
        if payload:
            self.tables["annotation_set"].append(payload | {"id": len(self.tables["annotation_set"]) + 1})
            return 201, self.tables["annotation_set"][-1]
        if export := re.fullmatch(r"/api/(\w+)/(\d+)/export", path):
            assert query["template"] == "dataframe.csv" and "json_normalize" in query["f"]
            records = [a for a in self.tables["annotation"] if a["annotation_set_id"] == int(export[2])]
            table = pd.json_normalize(records if export[1] == "annotation_set" else self.tables["media"])
            self.result = table.filter(json.loads(query["include_columns"])).to_csv().encode()
            self.statuses = self.statuses or [{"status": "running"}, {"status": "done", "result_available": False}]
            task = {"task_id": "t", "status_url": "/task/t", "result_url": "/task/t/result"}
            return (202, task) if self.queues_exports else (200, self.result)
        if path == "/task/t":
            return 200, self.statuses.pop(0) if self.statuses else {"status": "done", "result_available": True}
        if path == "/task/t/result":
            return (404, {}) if self.statuses else (200, self.result)
        if (name := path.removeprefix("/api/")) in self.tables:
            found = [i for i in self.tables[name] if all(holds(i, c) for c in json.loads(query["q"])["filters"])]
            page, size = int(query["page"]), 2  # A server may cap the page size.
            return 200, {
                "objects": found[(page - 1) * size :][:size],
                "page": page,
                "total_pages": -(-len(found) // size),
            }
        single = {f"/api/annotation_set/{item['id']}": item for item in self.tables["annotation_set"]}
        single |= {"/api/users/login": {"id": 42}, "/api/label_scheme/7": {"parent_label_scheme_ids": [2]}}
        return (200, single[path]) if path in single else (404, {"message": "No result found"})


@pytest.fixture
def image_host():
    with Server() as server:
        yield server


@pytest.fixture
def squidle(image_host, monkeypatch):
    monkeypatch.setattr(client_module, "PAUSE_SECONDS", 0)
    with Squidle(image_host) as server:
        monkeypatch.setenv("SQUIDLE_API_TOKEN", TOKEN)
        monkeypatch.setenv("SQUIDLE_HOST", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def run(squidle):
    from typer.testing import CliRunner

    from mmhandfish.cli.squidle import app

    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
