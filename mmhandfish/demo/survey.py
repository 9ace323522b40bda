"""Write a generated survey, and the files that an ecologist would have for it."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import Annotations
from mmhandfish.demo.seafloor import COMMON, HEIGHT, RARE, WIDTH, Animal, generate_frame
from mmhandfish.utils.files import write_json, write_text
from mmhandfish.utils.images import write_image


def generate_survey(folder: Path, novel: int = 12, base: int = 12, frames: int = 48, seed: int = 0) -> None:
    """Write `images/` with `novel.csv` and `base.csv`, and `survey/` with `truth.json` and `positions.csv`.

    One survey frame in six holds the rare animal.
    """
    rng = np.random.default_rng(seed)

    def frame(path: Path, rare: bool) -> list[Animal]:
        common = rng.choice(COMMON, rng.integers(2, 5)).tolist()
        image, animals = generate_frame([RARE, *common] if rare else common, rng)
        write_image(path, image)
        return animals

    for name, count, rare in (("novel", novel, True), ("base", base, False)):
        clicks = [
            (f"{name}_{number:03}.jpg", animal.label, *np.round(animal.point, 1))
            for number in range(count)
            for animal in frame(folder / "images" / f"{name}_{number:03}.jpg", rare)
            if (animal.label == RARE) == rare
        ]
        _write_csv(folder / f"{name}.csv", pd.DataFrame(clicks, columns=["image", "label", "x", "y"]))

    names = [f"frame_{number:03}.jpg" for number in range(frames)]
    rows = [
        {"image": name, "label": RARE, "x1": x, "y1": y, "x2": x + width, "y2": y + height}
        for number, name in enumerate(names, 1)
        for x, y, width, height in (a.box for a in frame(folder / "survey" / name, number % 6 == 3) if a.label == RARE)
    ]
    leg, step = np.divmod(np.arange(frames), 12)  # a lawnmower track
    track = {"image": names, "lat": -43.2 - 4e-4 * leg, "lon": 148.0 + 2e-4 * np.where(leg % 2, 11 - step, step)}
    _write_csv(folder / "positions.csv", pd.DataFrame(track).round(6))
    sizes = [{"image": name, "width": WIDTH, "height": HEIGHT} for name in names]
    write_json(folder / "truth.json", Annotations.from_rows(rows, sizes, info={"description": "Generated"}).to_coco())


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, table.to_csv(index=False, lineterminator="\n"))
