"""Time the review server on a small and a large scan, on large frames, and a click's outline.

    python tools/benchmarks/review.py DATA

DATA holds seafloor/images and seafloor/novel_50.json. The detections and their looks are generated, on links to the
real frames. Times are wall-clock medians through HTTP, from the real command. The browser's drawing is not included.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import httpx
import numpy as np
from tabulate import tabulate

from mmhandfish.detections import Detections
from mmhandfish.results.folder import claim_results, write_results
from mmhandfish.results.frames import Frame
from mmhandfish.utils.images import content_id, image_size, list_images, read_image, write_image

PAGE, PAGES, ANIMALS, PICTURES, AT_ONCE = 24, 4, 8, 100, 3
times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))


@contextmanager
def timed(step: str, case: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[step][case].append(time.perf_counter() - start)


def connect(client: httpx.Client, token: str) -> None:
    """Give each request of a client, whose base is the server's /api/, what the page gives."""
    job = client.get("job", params={"token": token}).json()["id"]
    client.params = httpx.QueryParams(token=token, job=job, tab="benchmark")


@contextmanager
def running(client: httpx.Client, path: Path, images: Path) -> Iterator[None]:
    """Start the command, and point `client` at it."""
    command = [sys.executable, "-c", "from mmhandfish.cli import main; main()", "review", str(path), "--no-browser"]
    command += ["--port", "0", "--images", str(images)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            page, _, token = process.stdout.readline().strip().partition("?token=")
            client.base_url = httpx.URL(f"{page}api/")
            connect(client, token)
            yield
        finally:
            process.kill()


def write_scan(folder: Path, pictures: list[Path], frames: int, detections: int) -> None:
    """A scan in `folder` of as many links to the pictures as there are `frames`."""
    rng, each, known = np.random.default_rng(0), detections // frames, []
    (folder / "images").mkdir(parents=True)
    for number, picture in enumerate(pictures):
        (folder / "images" / f"{number}.jpg").symlink_to(picture)
        known.append((image_size(picture), content_id(picture)))

    def frame(number: int) -> Frame:
        dive, still = divmod(number, len(pictures))
        if not still:
            (folder / "survey").mkdir(exist_ok=True)
            (folder / "survey" / str(dive)).symlink_to(folder / "images")
        size, content = known[still]
        corner = rng.uniform(0, 0.8, (each, 2)) * size
        boxes = np.hstack([corner, corner + rng.uniform(0.06, 0.19, (each, 2)) * size])
        found = Detections(boxes, rng.random(each), np.zeros(each, int), rng.normal(size=(each, 64)).astype(np.float16))
        return Frame(f"{dive}/{still}.jpg", *size, None, found, content)

    with claim_results(folder / "scan") as outputs:
        write_results(outputs, map(frame, range(frames)), ["animal"], images=None, failed={}, source={})


def show_page(client: httpx.Client) -> list[dict[str, Any]]:
    """Fetch the next page with its crops, as many at once as the page does, and return its marks."""

    def fetch(mark: dict[str, Any]) -> None:
        x1, y1, x2, y2 = mark["place"]
        side = round(1.9 * max(x2 - x1, y2 - y1))
        window = f"{int(x1)},{int(y1)},{side},{side}"
        client.get(f"picture/{mark['frame']['number']}", params={"window": window, "size": 320})

    marks = client.post("list", json={"name": "upcoming", "count": PAGE}).json()["marks"]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(fetch, marks))
    return marks


def decide(client: httpx.Client, marks: list[dict[str, Any]], verdict: str) -> None:
    seen = [{"key": mark["key"], "version": mark["version"]} for mark in marks]
    client.post("decide", json={"marks": seen, "verdict": verdict})


def time_scan(client: httpx.Client, folder: Path, case: str) -> None:
    start = time.perf_counter()
    with running(client, folder / "scan", folder / "survey"):
        marks = show_page(client)
        times[f"Opening, from the command to {PAGE} crops"][case].append(time.perf_counter() - start)
        for _ in range(PAGES):
            for mark in marks[:3]:
                with timed("Storing a verdict", case):
                    decide(client, [mark], "yes")
            decide(client, marks[3:], "no")
            with timed("Ordering the rest", case):
                client.post("list", json={"name": "upcoming", "count": PAGE})
            with timed(f"Turning a page, with its {PAGE} crops, none fetched ahead", case):
                marks = show_page(client)


def time_clicks(client: httpx.Client, case: str) -> None:
    client.post("prepare")
    for mark in client.post("list", json={"name": "unchecked", "count": ANIMALS}).json()["marks"]:
        point, extent = np.array(mark["click"]), np.ptp(np.reshape(mark["place"], (2, 2)), axis=0)
        with timed("Outlining a first click", case):
            client.post("candidates", json={"key": mark["key"]})
        with timed("Embedding its view, while the user looks", case):
            client.post("prepare", params={"key": mark["key"]})
        prompt: dict[str, list] = {"positive": [point.tolist()], "negative": []}
        for kind, offset in (("positive", 0.1), ("negative", 0.55), ("positive", -0.1), ("negative", -0.55)):
            prompt[kind].append((point + offset * extent).tolist())
            with timed("Outlining a further click", case):
                shape = client.post("outline", json={"key": mark["key"], "prompt": prompt}).json()
            with timed("Storing that", case):
                body = {"key": mark["key"], "version": mark["version"], "prompt": prompt, **shape}
                [mark] = client.post("reshape", json=body).json()["marks"]


def show_times() -> None:
    rows = [
        {"Step": step} | {case: f"{1000 * median(values):,.0f} ms" for case, values in cases.items()}
        for step, cases in times.items()
    ]
    print(tabulate(rows, "keys", "github"), end="\n\n")
    times.clear()


def main(data: Path) -> None:
    images = data.resolve() / "seafloor" / "images"
    small = [images / name for name in list_images(images)[:PICTURES]]
    hooks = {"response": [lambda response: response.raise_for_status()]}
    with tempfile.TemporaryDirectory() as name, httpx.Client(timeout=300, event_hooks=hooks, trust_env=False) as client:
        scratch = Path(name)
        write_image(scratch / "large.jpg", cv2.resize(read_image(small[0]), (4112, 3008)))
        for case, pictures, frames, detections in (
            ("1,000 detections", small, 1_000, 1_000),
            ("100,000 detections", small, 1_000, 100_000),
            ("100,000 frames", small, 100_000, 100_000),
            ("12 MP frames", [scratch / "large.jpg"] * PICTURES, 1_000, 1_000),
        ):
            write_scan(scratch / case, pictures, frames, detections)
            time_scan(client, scratch / case, case)
        show_times()
        with running(client, Path(shutil.copyfile(images.parent / "novel_50.json", scratch / "novel.json")), images):
            time_clicks(client, "640 px frames")
        show_times()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
