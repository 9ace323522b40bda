"""A few training pictures that travel with a run, to check a quantised model on and to go on training from."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.detections.view import FrameView
from mmhandfish.utils.files import write_json
from mmhandfish.utils.images import read_image, write_image
from mmhandfish.utils.outputs import Outputs

SAMPLES = "samples"
FILES = "sample_[0-9][0-9].jpg"
ANIMALS = "animals.json"
AS_SEEN = "as_seen"  # true in the `info` of annotations whose pictures have been through a view already
COUNT = 24
SIDE = 448  # px


def write_samples(outputs: Outputs, frames: Sequence[dict], view: FrameView, classes: Sequence[str]) -> None:
    """Write the part of some frames around an animal, as the network sees it. `frames` are a dataset's records."""
    folder = outputs.subfolder(SAMPLES)
    for stale in folder.glob(FILES):
        stale.unlink()
    occupied = [frame for frame in frames if frame["instances"]]
    if not occupied:
        return
    pictures, animals = [], []
    for number, index in enumerate(np.unique(np.linspace(0, len(occupied), COUNT, endpoint=False, dtype=int))):
        name, frame = f"sample_{number:02}.jpg", occupied[index]
        picture = (FrameView() if frame.get(AS_SEEN) else view).read(Path(frame["img_path"]), frame.get("altitude"))
        size, side = np.array(picture.shape[1::-1]), min(SIDE, view.tile)
        scale = size / (frame["width"], frame["height"])
        centre = np.reshape(frame["instances"][0]["bbox"], (2, 2)).mean(0) * scale
        x, y = corner = np.minimum(centre - side / 2, size - side).clip(0).astype(int)
        write_image(folder / name, picture[y : y + side, x : x + side])
        width, height = window = np.minimum(side, size)
        pictures.append({"image": name, "width": width, "height": height, "finished": frame.get("finished", True)})
        animals += [{"image": name, **row} for row in _in_window(frame["instances"], classes, scale, corner, window)]
    kept = Annotations.from_rows(animals, pictures, classes=classes, info={AS_SEEN: True})
    write_json(folder / ANIMALS, kept.to_coco())


def _in_window(
    instances: Sequence[dict], classes: Sequence[str], scale: np.ndarray, corner: np.ndarray, size: np.ndarray
) -> Iterator[dict[str, Any]]:
    """The animals that a window of a scaled frame shows, as rows in its pixels. One that it cuts has no outline."""
    for animal in instances:
        whole = np.reshape(animal["bbox"], (2, 2)) * scale - corner
        box = whole.clip(0, size)
        if (box[1] > box[0]).all():
            polygons = animal["mask"] if isinstance(animal.get("mask"), list) and (box == whole).all() else []
            outline = [(np.reshape(each, (-1, 2)) * scale - corner).round(1).ravel().tolist() for each in polygons]
            extra = {"quality": animal.get("quality", 1.0), "iscrowd": animal.get("ignore_flag", 0)}
            shape = dict(zip(BOX, box.ravel().tolist(), strict=True)) | {"outline": outline or None}
            yield {"label": classes[animal["bbox_label"]], "extra": extra, **shape}


def read_samples(run: Path) -> list[np.ndarray]:
    return [read_image(path) for path in sorted((run / SAMPLES).glob(FILES))]
