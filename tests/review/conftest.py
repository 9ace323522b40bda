import runpy
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import numpy as np
import pytest
from flat_sam import FlatSam
from generated_results import frame, seafloor, write_scan
from generated_video import write_video

from mmhandfish.results.folder import store_looks
from mmhandfish.review import server
from mmhandfish.review.api.session import Session
from mmhandfish.review.jobs import page_app
from mmhandfish.review.opening import open_review
from mmhandfish.utils.files import write_json
from mmhandfish.utils.images import write_image

CLASSES = ["handfish", "urchin"]


@pytest.fixture(autouse=True)
def own_state(monkeypatch, tmp_path):
    """The secret behind the tokens is the test's own."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def make_scan(tmp_path):
    """Write a scan of generated 200×150 frames from {name: [(score, class number, box), …]}.

    `looks` has a row for each detection, in order of name. By default all look alike.
    """

    def make(found, classes=CLASSES, positions=None, images=tmp_path / "images", seed=0, looks=None):
        frames = []
        for number, (name, rows) in enumerate(sorted(found.items())):
            if not (images / name).exists():
                write_image(images / name, seafloor(1000 * seed + number, 200, 150))
            boxes = [(*box, score, label) for score, label, box in rows]
            frames.append(frame(name, boxes, (positions or {}).get(name), (200, 150)))
        scan = write_scan(tmp_path / "scan", frames, images, classes)
        store_looks(scan, np.zeros((len(scan.scores), 2)) if looks is None else np.array(looks))
        return tmp_path / "scan"

    return make


@pytest.fixture
def found():
    return {
        "a/1.jpg": [(0.9, 0, (10, 20, 50, 60)), (0.5, 0, (100, 100, 140, 130))],
        "b/2.jpg": [(0.8, 1, (30, 30, 60, 70)), (0.4, 0, (120, 20, 150, 50))],
        "c/3.jpg": [(0.7, 0, (5, 5, 25, 45)), (0.3, 0, (60, 60, 90, 90))],
        "d/4.jpg": [(0.6, 0, (70, 80, 110, 120))],
        "e/5.jpg": [],
    }


@pytest.fixture
def scan(make_scan, found):
    return make_scan(found, positions={"a/1.jpg": (-43.1, 147.5), "e/5.jpg": (-43.2, 147.6)})


@pytest.fixture
def filmed(tmp_path):
    """A scan of a generated video in which the camera passes one animal, seen in four frames."""
    ground = seafloor(3, 500, 240)
    write_video(tmp_path / "images" / "clip.mp4", (ground[:, 2 * n : 2 * n + 320] for n in range(40)))
    frames = [
        frame(f"clip.mp4#t={0.4 * n:.3f}", [(200 - 20 * n, 100, 260 - 20 * n, 160, score)])
        for n, score in enumerate([0.6, 0.9, 0.7, 0.5])
    ]
    store_looks(write_scan(tmp_path / "scan", frames, tmp_path / "images"), np.zeros((4, 2)))
    return tmp_path / "scan"


@pytest.fixture
def sam(monkeypatch):
    return FlatSam.install(monkeypatch)


@pytest.fixture
def conversion(tmp_path):
    """Generated 200×150 frames of an animal with a red body at 40–80, 50–90 and a blue tail at 80–120, 60–80.

    Each has an outline of the body alone. The worst is in 2.png, and then come 3.png and 1.png.
    """
    image = np.full((150, 200, 3), 110, np.uint8)
    image[50:90, 40:80], image[60:80, 80:120] = (0, 0, 220), (220, 0, 0)
    coco = {"info": {"conversion": ""}, "images": [], "annotations": [], "categories": [{"id": 1, "name": "handfish"}]}
    for number, quality in enumerate([0.9, 0.1, 0.5], 1):
        write_image(tmp_path / "images" / f"{number}.png", image)
        coco["images"].append({"id": number, "file_name": f"{number}.png", "width": 200, "height": 150})
        shape = {"bbox": [40, 50, 40, 40], "area": 1600, "segmentation": [[40, 50, 80, 50, 80, 90, 40, 90]]}
        ids = {"id": number, "image_id": number, "category_id": 1, "point_id": number}
        coco["annotations"].append(ids | shape | {"point": [55, 65], "quality": quality})
    write_json(tmp_path / "out.json", coco)
    return tmp_path / "out.json"


@pytest.fixture
def serve(sam):
    """Serve a review, or the one at a path, on a free port, and return its address."""
    running = []

    def start(review, **options):
        session = Session(open_review(review) if isinstance(review, Path) else review)
        app, listener = page_app(session, **options), server.listen(0)
        http = server.http_server(app)
        running.append((http, threading.Thread(target=http.run, args=([listener],)), session))
        running[-1][1].start()
        return server.address(app, listener)

    yield start
    for http, thread, session in running:
        http.should_exit = True
        session.background.stop()
        thread.join()


@pytest.fixture
def api():
    """A client that asks the server at an address as its page would."""

    def connect(url, tab="test"):
        client = httpx.Client(base_url=url.partition("?")[0] + "api/", trust_env=False, verify=False, timeout=60)
        client.params = httpx.URL(url).params
        client.params = client.params.merge({"job": client.get("job").json()["id"], "tab": tab})
        return client

    return connect


@pytest.fixture
def command():
    """Start a command that serves a page, and return the process and its address."""
    processes = []

    def start(*arguments):
        line = [sys.executable, "-c", "from mmhandfish.cli import main; main()", *map(str, arguments)]
        processes.append(subprocess.Popen([*line, "--no-browser"], stdout=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def squidle(monkeypatch):
    """The loopback Squidle+ of its own tests."""
    mocks = runpy.run_path(str(Path(__file__).parents[1] / "squidle" / "conftest.py"))
    monkeypatch.setenv("SQUIDLE_API_TOKEN", mocks["TOKEN"])
    with mocks["Server"]() as images, mocks["Squidle"](images) as server:
        yield server


class Tab:
    """A page that is driven as a person would drive it. Each action returns once the page is at rest."""

    def __init__(self, page, url):
        self.page = page
        page.goto(url)
        self.rest()

    def rest(self):
        self.page.wait_for_selector("body[aria-busy=false]")
        self.page.wait_for_selector(
            "#grid .crop:not([data-state]), #editor:not([hidden]) [data-state=loading]", state="detached"
        )

    def reload(self):
        self.page.reload()
        self.rest()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.rest()

    def button(self, words):
        self.page.locator("button:visible", has_text=words).first.click()
        self.rest()

    def text(self, selector):
        return self.page.inner_text(selector)

    def scores(self):
        return [float(text) for text in self.page.locator(".tile figcaption b").all_inner_texts()]

    def verdicts(self):
        return self.page.eval_on_selector_all(".tile", "tiles => tiles.map(tile => tile.dataset.verdict)")

    def on_screen(self, x, y):
        self.page.wait_for_selector("#viewer[data-state=loaded]")
        script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
        point = self.page.eval_on_selector("#viewer > svg", script, [x, y])
        return point["x"], point["y"]

    def click(self, x, y, button="left"):
        """In the frame's pixels."""
        self.page.mouse.click(*self.on_screen(x, y), button=button)
        self.rest()

    def drag(self, x1, y1, x2, y2):
        start, end = self.on_screen(x1, y1), self.on_screen(x2, y2)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()
        self.rest()


@pytest.fixture
def open_tab(browser, serve):  # after `serve`, so that the tabs close first
    """Any script error, or any request to another host, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 680}), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.set_default_timeout(15_000)
    context.on(
        "request", lambda request: request.url.startswith(("http://127.0.0.1:", "blob:")) or faults.append(request.url)
    )
    yield lambda url: Tab(context.new_page(), url)
    context.close()
    assert not faults
