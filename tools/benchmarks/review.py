"""Time the review server with 1,000 and 100,000 detections, and a click against an embedding.

    python tools/benchmarks/review.py DATA

DATA holds seafloor/images and seafloor/novel_50.json. The detections are generated, on the real frames.
Times are wall-clock medians through HTTP, from the real command. The browser's drawing is not included.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx
import numpy as np

from mmhandfish.utils.files import write_json
from mmhandfish.utils.images import image_size, list_images

SIZES = 1_000, 100_000
FRAMES, PAGE, ROUNDS, TURNS, ANIMALS = 1_000, 24, 5, 3, 8
times: dict[tuple[str, int], list[float]] = defaultdict(list)


@contextmanager
def timed(name: str, size: int = 0) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[name, size].append(time.perf_counter() - start)


@contextmanager
def running(client: httpx.Client, path: Path, images: Path) -> Iterator[None]:
    """Start the command, and point `client` at it."""
    command = [sys.executable, "-c", "from mmhandfish.cli import main; main()", "review", str(path), "--no-browser"]
    command += ["--port", "0", "--images", str(images)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            client.base_url = httpx.URL(f"{url}api/{client.get(f'{url}api/job').json()['id']}/")
            yield
        finally:
            process.kill()


def write_scan(folder: Path, images: Path, count: int) -> None:
    rng, frames = np.random.default_rng(0), []
    for number, name in enumerate(list_images(images)[:FRAMES]):
        width, height = image_size(images / name)
        frames.append({"id": number, "file_name": name, "width": width, "height": height})
    boxes = rng.uniform((0, 0, 40, 40), (500, 500, 120, 120), (count, 4)).round(2).tolist()
    found = [
        {"id": number, "image_id": number * len(frames) // count, "category_id": 1, "bbox": box}
        | {"area": round(box[2] * box[3], 2), "iscrowd": 0, "score": round(rng.random(), 6)}
        for number, box in enumerate(boxes)
    ]
    coco = {"images": frames, "annotations": found, "categories": [{"id": 1, "name": "animal"}]}
    write_json(folder / "detections.json", coco)


def show_page(client: httpx.Client, at: int) -> None:
    for mark in client.get("page", params={"count": PAGE, "at": at}).json()["marks"]:
        window = ",".join(str(int(value)) for value in (*mark["place"][:2], 160, 160))
        client.get(f"picture/{mark['frame']['number']}", params={"window": window, "size": 448})


def time_scan(client: httpx.Client, folder: Path, images: Path, size: int) -> None:
    for left in [*folder.glob(".*.npz"), *folder.glob("*.sqlite")]:
        left.unlink()
    for opening in ("First opening", "Later opening"):
        start = time.perf_counter()
        with running(client, folder, images):
            show_page(client, 0)
            times[f"{opening}, from the command to {PAGE} crops", size].append(time.perf_counter() - start)
            for at in np.linspace(PAGE, size - 2 * PAGE, TURNS).astype(int).tolist():
                with timed(f"Turning a page, with its {PAGE} crops", size):
                    show_page(client, at)
                with timed("Storing a verdict and listing the page", size):
                    client.post("decide", json={"marks": [at], "verdict": "no"})
                    client.get("page", params={"count": PAGE, "at": at})


def time_clicks(client: httpx.Client) -> None:
    """The model sees what the page first shows of each animal. The first animal also loads it, and is not counted."""
    for number, item in enumerate(client.get("page", params={"count": ANIMALS + 1}).json()["items"]):
        corners, point, size = np.reshape(item["box"], (2, 2)), np.array(item["point"]), 0 if number else -1
        extent = np.ptp(corners, axis=0)
        look = {"key": item["key"], "seen": [*(point - 1.2 * extent.max()), *(point + 1.2 * extent.max())]}
        with timed("embedding", size):
            client.post("embed", json=look)
        prompt: dict[str, list] = {"positive": [point.tolist()], "negative": []}
        for kind, offset in (("positive", 0.1), ("negative", 0.55), ("positive", -0.1), ("negative", -0.55)):
            prompt[kind].append((point + offset * extent).tolist())
            with timed("click", size):
                shape = client.post("outline", json=look | {"prompt": prompt}).json()
            with timed("storing", size):
                client.post("correct", json={"key": item["key"], "prompt": prompt, **shape})


def main(data: Path) -> None:
    images = data / "seafloor" / "images"
    hooks = {"response": [lambda response: response.raise_for_status()]}
    with tempfile.TemporaryDirectory() as name, httpx.Client(timeout=300, event_hooks=hooks, trust_env=False) as client:
        scratch, client.params = Path(name), httpx.QueryParams(tab="benchmark")
        for size in SIZES:
            write_scan(scratch / str(size), images, size)
        for size in SIZES * ROUNDS:
            time_scan(client, scratch / str(size), images, size)
        with running(client, Path(shutil.copyfile(images.parent / "novel_50.json", scratch / "novel.json")), images):
            time_clicks(client)

    def ms(name: str, size: int = 0) -> float:
        return 1000 * median(times[name, size])

    print(
        f"| Step | {SIZES[0]:,} detections | {SIZES[1]:,} detections | Ratio (target: at most 2) |\n|---|---|---|---|"
    )
    for step in [name for name, size in times if size == SIZES[0]]:
        few, many = (ms(step, size) for size in SIZES)
        print(f"| {step} | {few:.0f} ms | {many:.0f} ms | {many / few:.2f} |")
    embedding, click = ms("embedding"), ms("click")
    print("\n| Embedding the view | A click's outline | Ratio (target: under 0.1) | Storing it afterwards |")
    print("|---|---|---|---|")
    print(f"| {embedding:.0f} ms | {click:.0f} ms | {click / embedding:.3f} | {ms('storing'):.0f} ms |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
