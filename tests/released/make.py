"""Write `project.tar.xz` with release 0.1, whose checkout must be on `PYTHONPATH`. See README.md."""

import json
import os
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mmhandfish.cli import app
from mmhandfish.demo.seafloor import COMMON, RARE, generate_frame
from mmhandfish.review.conversions import ConversionReview
from mmhandfish.review.scans import ScanReview

HERE = Path(__file__).resolve().parent
RECORD = json.loads((HERE / "record.json").read_text())
WIDTH, HEIGHT = 256, 192  # half the generator's
rng = np.random.default_rng(0)


def write_frame(path, labels):
    image, animals = generate_frame(labels, rng)
    path.parent.mkdir(parents=True, exist_ok=True)
    small = cv2.resize(image, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(path), small, [cv2.IMWRITE_JPEG_QUALITY, 80])
    os.utime(path, (RECORD["modified"],) * 2)
    return animals


def write_boxes(path, frames, classes):
    images = [{"id": n, "file_name": name, "width": WIDTH, "height": HEIGHT} for n, name in enumerate(frames, 1)]
    records = []
    for number, animals in enumerate(frames.values(), 1):
        for animal in (animal for animal in animals if animal.label in classes):
            x, y, w, h = (value / 2 for value in animal.box)
            ids = {"id": len(records) + 1, "image_id": number, "category_id": classes.index(animal.label) + 1}
            outline = [x, y, x + w, y, x + w, y + h, x, y + h]
            records.append(ids | {"bbox": [x, y, w, h], "area": w * h, "segmentation": [outline], "iscrowd": 0})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    path.write_text(json.dumps({"images": images, "annotations": records, "categories": categories}))


def generate():
    clicks = []
    for n in range(8):
        x, y = write_frame(Path(f"images/novel{n}.jpg"), [RARE, COMMON[n % 3]])[0].point
        clicks.append((f"novel{n}.jpg", RARE, round(x / 2), round(y / 2), -43.123456 - n / 1e4, 147.654321))
    pd.DataFrame(clicks, columns=["image", "label", "x", "y", "lat", "lon"]).round(6).to_csv("novel.csv", index=False)
    base = {f"base{n}.jpg": write_frame(Path(f"images/base{n}.jpg"), COMMON) for n in range(4)}
    write_boxes(Path("base.json"), base, list(COMMON))
    names = [f"dive{dive}/IMG_{n:04}.jpg" for dive in (1, 2) for n in range(1, 5)]
    survey = {
        name: write_frame(Path("survey", name), [RARE] * (n % 2) + [COMMON[n % 3]]) for n, name in enumerate(names)
    }
    write_boxes(Path("truth.json"), survey, [RARE])
    track = pd.DataFrame({"image": names, "lat": -43.2 - np.arange(8) / 1e4, "lon": 148.0})
    track.round(6).to_csv("positions.csv", index=False)
    return survey


def run(command):
    app(RECORD["commands"][command].split(), standalone_mode=False)


def review_conversion():
    review = ConversionReview(Path("novel.json"))
    items = {item.image: item for item in review.items()}
    review.decide(items["novel0.jpg"], "accepted")
    x, y = items["novel1.jpg"].point
    box = x - 14, y - 14, x + 14, y + 14
    review.correct(items["novel1.jpg"], box, [x - 14, y, x, y - 14, x + 14, y, x, y + 14])
    review.decide(items["novel2.jpg"], "rejected")
    review.decide(items["novel3.jpg"], "rejected")
    review.undo()


def review_scan(survey):
    review = ScanReview(Path("results"))
    marks = review.ranked(0, 8)
    review.decide(marks[:2], "yes")
    review.decide(marks[2:3], "unsure")
    review.decide(marks[5:7], "no")
    review.decide(marks[7:], "yes")
    review.undo()
    name = next(name for name in list(survey)[1::2] if name not in [mark.image for mark in marks[:3]])
    review.add(name, RARE, [round(value / 2) for value in survey[name][0].point])


def anonymous(entry):
    """The archive's entry without its owner, or None for a log, which describes the machine."""
    return None if entry.name.endswith(".log") else entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    folder = Path(RECORD["folder"])
    folder.mkdir()
    os.chdir(folder)
    survey = generate()
    run("convert")
    review_conversion()
    run("fit")
    run("scan")
    review_scan(survey)
    for command in list(RECORD["commands"])[3:]:
        run(command)
    with tarfile.open(HERE / "project.tar.xz", "w:xz") as archive:
        archive.add(".", filter=anonymous)


if __name__ == "__main__":
    main()
