"""A few training pictures that travel with a run, so that any machine can check a quantised copy of its model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmhandfish.detections.view import FrameView
from mmhandfish.utils.images import read_image, write_image
from mmhandfish.utils.outputs import Outputs

SAMPLES = "samples"
FILES = "sample_[0-9][0-9].jpg"
COUNT = 24
SIDE = 448  # px


def write_samples(outputs: Outputs, frames: Sequence[dict], view: FrameView) -> None:
    """Write the part of some frames around an animal, as the network sees it. `frames` are a dataset's records."""
    folder = outputs.subfolder(SAMPLES)
    for stale in folder.glob(FILES):
        stale.unlink()
    occupied = [frame for frame in frames if frame["instances"]]
    for number, frame in enumerate(occupied[:: len(occupied) // COUNT or 1][:COUNT]):
        picture = view.read(Path(frame["img_path"]), frame.get("altitude"))
        size, side = np.array(picture.shape[1::-1]), min(SIDE, view.tile)
        centre = np.reshape(frame["instances"][0]["bbox"], (2, 2)).mean(0) * size / (frame["width"], frame["height"])
        x, y = np.minimum(centre - side / 2, size - side).clip(0).astype(int)
        write_image(folder / f"sample_{number:02}.jpg", picture[y : y + side, x : x + side])


def read_samples(run: Path) -> list[np.ndarray]:
    return [read_image(path) for path in sorted((run / SAMPLES).glob(FILES))]
