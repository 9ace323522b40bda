"""Time `load_annotations` on a generated survey.

    python tools/benchmarks/reading.py [DATA] [--rows 1000000]

The images are tiny generated JPEG files in 100 dive folders, with a warm file cache. DATA is not needed.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mmhandfish.annotations import load_annotations

WIDTH, HEIGHT = 64, 48
ROWS_PER_IMAGE = 10


def generate(folder: Path, rows: int) -> list[Path]:
    """The same points as a Squidle+ export with its usual columns, with the five essential ones, and as a table."""
    count, rng = rows // ROWS_PER_IMAGE, np.random.default_rng(0)
    dives = pd.Series([f"r20240101_dive{i * 100 // count:03}" for i in range(count)])
    keys = pd.Series([f"PR_20240101_{i:06}_LC16" for i in range(count)])
    paths = dives + "/" + keys + ".jpg"
    jpeg = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT)).save(jpeg, "JPEG")
    for dive in dives.unique():
        (folder / "images" / dive).mkdir(parents=True)
    for path in paths:
        (folder / "images" / path).write_bytes(jpeg.getvalue())

    frames = pd.DataFrame({"point.media.key": keys, "point.media.deployment.key": dives})
    frames["point.media.path_best"] = "https://images.example.org/auv/campaign2024/" + paths
    frames["point.pose.timestamp"] = pd.date_range("2024-01-01", periods=count, freq="s").astype(str)
    for name, centre in {"lat": -43, "lon": 148, "dep": 20, "alt": 2}.items():
        frames[f"point.pose.{name}"] = (centre + rng.random(count)).round(6).astype(str)
    frame = np.arange(rows) // ROWS_PER_IMAGE
    export = frames.iloc[frame].reset_index(drop=True)
    export["label.name"] = pd.Series([f"Species {i}" for i in range(50)]).array[rng.integers(50, size=rows)]
    export["label.lineage_names"] = "Biota > Echinoderms > " + export["label.name"]
    export["point.id"] = export.index + 1
    export[["point.x", "point.y"]] = rng.uniform(0.05, 0.95, (rows, 2)).round(6)
    export["label.id"] = 7000 + export["label.name"].str.removeprefix("Species ").astype(int)
    export["label.uuid"] = "00000000-0000-4000-8000-00000000" + export["label.id"].astype(str)
    export["point.media.id"], export["point.media.deployment.campaign.key"] = frame, "campaign2024"
    export["updated_at"] = pd.date_range("2024-06-01", periods=rows, freq="1234567us").astype(str)
    export["comment"] = export["tag_names"] = ""
    plain = pd.DataFrame({"image": paths.array[frame], "label": export["label.name"]})
    plain[["x", "y"]] = (export[["point.x", "point.y"]] * [WIDTH, HEIGHT]).round(1)
    essential = export[["point.id", "point.media.key", "label.name", "point.x", "point.y"]]
    tables = {
        "Squidle+, 21 columns": export.reset_index(names=""),
        "Squidle+, 5 columns": essential,
        "plain table": plain,
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print("| File | Rows | Images | Seconds | CPU seconds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for path in generate(Path(folder), rows):
            wall, cpu = min(measure(path, rows) for _ in range(3))
            print(f"| {path.stem} | {rows:,} | {rows // ROWS_PER_IMAGE:,} | {wall:.2f} | {cpu:.2f} |", flush=True)


def measure(path: Path, rows: int) -> tuple[float, float]:
    """The seconds, and the CPU seconds, that one reading takes."""
    started, cpu = time.perf_counter(), time.process_time()
    assert len(load_annotations(path, path.parent / "images").rows) == rows
    return time.perf_counter() - started, time.process_time() - cpu


if __name__ == "__main__":
    main()
