"""A scan's speed against MMDetection's own `inference_detector` on FCOS R50 at 1000 px, decoding included.

python tools/benchmarks/scan_speed.py DATA FCOS_RUN [RUN ...]

Both sides get the same files. Ours also writes its results and report. Neither side's model loading is timed.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import pandas as pd
import torch
import typer
from mmengine.config import Config

from mmhandfish.cli import run
from mmhandfish.runs.description import WEIGHTS, Run
from mmhandfish.survey.detector import RunDetector, load_detector
from mmhandfish.survey.scan import scan
from mmhandfish.utils.images import list_images, read_image, write_image

LARGE = 4112, 3008


def stock_detector(folder: Path) -> Callable[[Path], object]:
    from mmdet.apis import inference_detector, init_detector
    from safetensors.torch import load_file

    pipeline = [
        {"type": "LoadImageFromFile"},
        {"type": "Resize", "scale": (2000, 1000), "keep_ratio": True},
        {"type": "PackDetInputs", "meta_keys": ("ori_shape", "img_shape", "scale_factor")},
    ]
    cfg = Config({"model": Run.load(folder).model, "test_dataloader": {"dataset": {"pipeline": pipeline}}})
    model = init_detector(cfg, palette="coco", device="cuda" if torch.cuda.is_available() else "cpu")
    model.load_state_dict(load_file(folder / WEIGHTS))
    return lambda path: inference_detector(model, str(path))


def write_frames(source: Path, folder: Path, count: int, size: tuple[int, int] | None) -> None:
    """Each in a dive of its own, since these frames do not follow each other.

    A frame that comes again is shifted, because a scan searches equal pictures once.
    """
    names = list_images(source)

    def write(number: int) -> None:
        again, which = divmod(number, len(names))
        image = np.roll(read_image(source / names[which]), 3 * again, axis=1)
        resized = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) if size else image
        write_image(folder / str(number) / "frame.jpg", resized)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(count)))


def time_stock(stock: Callable[[Path], object], images: Path, names: list[str]) -> float:
    stock(images / names[0])
    started = time.perf_counter()
    for name in names:
        stock(images / name)
    return (time.perf_counter() - started) / len(names)


def time_scan(detector: RunDetector, side: int | None, images: Path, names: list[str]) -> float:
    detector.view = replace(detector.run.view, short_side=side)
    detector.detect([detector.view.read(images / names[0])] * detector.batch)
    with TemporaryDirectory() as out:
        started = time.perf_counter()
        scan(detector, images, Path(out), frames=names, scale=1)  # so that the short side is the one that is named
        return (time.perf_counter() - started) / len(names)


def cases(runs: list[Path]) -> Iterator[tuple[str, RunDetector, list[int | None]]]:
    """Each model's name, and the short sides at which it is timed. None is tiled and unscaled."""
    for folder in runs:
        detector = load_detector(folder)
        own = [] if folder == runs[0] else [detector.run.view.short_side]
        yield f"{folder.name}, {detector.runtime}", detector, [1000, *own, None]
        if getattr(detector.network.model, "promising", None):
            once = load_detector(folder)
            once.network.model.promising = None
            yield f"{folder.name}, without the second look", once, [1000]


def main(
    data: Path,
    runs: list[Path],
    frames: Annotated[int, typer.Option(help="Frames for our side; a fifth of them for MMDetection's.")] = 15,
    rounds: Annotated[int, typer.Option(help="Each round times both sides; the median is printed.")] = 5,
) -> None:
    stock, models, rows = stock_detector(runs[0]), list(cases(runs)), []
    for title, size in (("AUV frames", None), ("12 MP", LARGE)):
        with TemporaryDirectory() as temporary:
            write_frames(data / "auv_frames", images := Path(temporary), frames, size)
            names = list_images(images)
            for _ in range(rounds):
                theirs = time_stock(stock, images, names[: max(1, frames // 5)])
                rows.append((title, "inference_detector", "1000", theirs, 1.0))
                for name, detector, sides in models:
                    for side in filter(None, sides):
                        ours = time_scan(detector, side, images, names)
                        rows.append((title, name, str(side), ours, theirs / ours))
                    if size and None in sides:
                        ours = time_scan(detector, None, images, names[:1]) / (math.prod(size) / 1e6)
                        rows.append((title, name, "tiled, per MP", ours, math.nan))
    table = pd.DataFrame(rows, columns=["Frames", "Model", "Short side", "s", "Ratio"])
    table = table.groupby(["Frames", "Model", "Short side"], sort=False).agg(
        Seconds=("s", "median"), Ratio=("Ratio", "median"), Lowest=("Ratio", "min"), Highest=("Ratio", "max")
    )
    print(f"{torch.get_num_threads()} threads", table.reset_index().round(3).to_markdown(index=False), sep="\n")


if __name__ == "__main__":
    run(partial(typer.run, main))
