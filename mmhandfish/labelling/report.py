"""One self-contained page of the outlines that most need a look."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.labelling.views import Window
from mmhandfish.utils.drawing import MAGENTA, draw_boxes
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image
from mmhandfish.utils.names import frame_order
from mmhandfish.utils.pages import render

MOST = 1000  # pictures, and skipped rows
THUMBNAIL = 224  # px
TITLE = "Outlines, worst first"


def report_path(out: Path) -> Path:
    """The report that goes with a conversion."""
    return out.with_suffix(".report.html")


def is_report(path: Path) -> bool:
    """Whether there is a conversion's report at `path`."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f"<h1>{TITLE}</h1>".encode() in file.read(10_000)


def thumbnail(image: np.ndarray, annotation: dict[str, Any]) -> np.ndarray:
    """A BGR close-up with the annotation's box, outline and point."""
    box = np.cumsum(np.reshape(annotation["bbox"], (2, 2)), axis=0)
    window = Window.around(box.mean(0), max(2 * np.ptp(box, axis=0).max(), 96), *image.shape[1::-1])
    scale = THUMBNAIL / max(window.width, window.height)
    size = [max(1, round(side * scale)) for side in window[2:]]

    def placed(pixels: Any) -> np.ndarray:
        return np.rint((np.reshape(pixels, (-1, 2)) - window[:2]) * scale).astype(np.int32)

    picture = cv2.resize(window.crop(image), size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    picture = draw_boxes(picture, placed(box).reshape(1, 4))
    if isinstance(outline := annotation.get("segmentation"), list):
        cv2.polylines(picture, [placed(polygon) for polygon in outline], True, MAGENTA, 1, cv2.LINE_AA)
    for centre in placed(annotation.get("point", [])).tolist():
        for radius, colour in ((4, (0, 0, 0)), (2, (255, 255, 255))):
            cv2.circle(picture, centre, radius, colour, -1, cv2.LINE_AA)
    return picture


def summary(coco: dict[str, Any]) -> str:
    """The counts of annotations, poor outlines and skipped rows, in words."""
    poor = sum(annotation.get("quality", 1) < POOR_QUALITY for annotation in coco["annotations"])
    return (
        f"{len(coco['annotations'])} annotations, {poor} of poor quality; {len(coco['info']['skipped'])} rows skipped"
    )


def report_page(coco: dict[str, Any], images: Path) -> str:
    """A page of the model's outlines, worst first. The user's own and reviewed ones are left out."""
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    labels = {category["id"]: category["name"] for category in coco["categories"]}
    made = [a for a in coco["annotations"] if not a.get("reviewed") and a["quality"] < 1]
    by_image = defaultdict(list)
    for rank, annotation in enumerate(sorted(made, key=lambda a: a["quality"])[:MOST]):
        by_image[names[annotation["image_id"]]].append((rank, annotation))
    figures = {}
    for name in sorted(by_image, key=frame_order):
        try:
            image = read_image(images / name)
        except InputError:  # only an outline from an earlier conversion can lie on a damaged image
            continue
        for rank, annotation in by_image[name]:
            label = labels[annotation["category_id"]]
            figures[rank] = annotation | {"picture": thumbnail(image, annotation), "label": label, "image": name}
    return render(
        __package__,
        "report.html",
        title=TITLE,
        summary=summary(coco),
        poor=POOR_QUALITY,
        skipped=coco["info"]["skipped"][:MOST],
        figures=[figures[rank] for rank in sorted(figures)],
    )
