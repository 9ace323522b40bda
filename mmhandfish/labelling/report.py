"""One self-contained page of the outlines that most need a look."""

import base64
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.labelling.views import Window
from mmhandfish.utils.drawing import MAGENTA, draw_boxes
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import write_text
from mmhandfish.utils.images import read_image

MOST = 1000  # pictures, and skipped rows
THUMBNAIL = 224  # px
STYLE = """body{font:14px system-ui;margin:1.5em}main{display:flex;flex-wrap:wrap;gap:12px}
figure{margin:0;width:224px;overflow-wrap:anywhere}.poor b{color:#c00}small{color:#666}"""


def report_path(out: Path) -> Path:
    return out.with_suffix(".report.html")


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
    poor = sum(annotation.get("quality", 1) < POOR_QUALITY for annotation in coco["annotations"])
    return (
        f"{len(coco['annotations'])} annotations, {poor} of poor quality; {len(coco['info']['skipped'])} rows skipped"
    )


def write_report(coco: dict[str, Any], images: Path, path: Path) -> None:
    """Show the model's outlines, worst first. The user's own and reviewed ones are left out."""
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    labels = {category["id"]: category["name"] for category in coco["categories"]}
    made = [a for a in coco["annotations"] if not a.get("reviewed") and a["quality"] < 1]
    by_image = defaultdict(list)
    for rank, annotation in enumerate(sorted(made, key=lambda a: a["quality"])[:MOST]):
        by_image[names[annotation["image_id"]]].append((rank, annotation))
    figures = {}
    for name, ranked in by_image.items():
        try:
            image = read_image(images / name)
        except InputError:  # only an outline from an earlier conversion can lie on a damaged image
            continue
        for rank, annotation in ranked:
            jpeg = cv2.imencode(".jpg", thumbnail(image, annotation), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
            quality, label = annotation["quality"], labels[annotation["category_id"]]
            figures[rank] = (
                f'<figure class="{"poor" if quality < POOR_QUALITY else "good"}">'
                f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}">'
                f"<figcaption><b>{quality:.2f}</b> {escape(label)}<br>"
                f"<small>point {escape(str(annotation['point_id']))} in {escape(name)}</small></figcaption></figure>"
            )
    skipped = [f"<li>Row {s['row']}: {escape(s['reason'])}</li>" for s in coco["info"]["skipped"][:MOST]]
    write_text(
        path,
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(path.stem)}</title><style>{STYLE}</style>'
        f"<h1>Outlines, worst first</h1><p>{summary(coco)}. Shown: {len(figures)}. "
        f"Outlines below {POOR_QUALITY} are not used for copy-paste.</p>"
        + (f"<details><summary>Skipped rows</summary><ul>{''.join(skipped)}</ul></details>" if skipped else "")
        + f"<main>{''.join(figures[rank] for rank in sorted(figures))}</main></html>",
    )
