"""Time `load_annotations` against `pandas.read_csv` plus one directory walk, on a generated survey.

    python tools/benchmarks/reading.py [DATA] [--rows 1000000]

The images are tiny generated JPEG files in 100 dive folders, with a warm file cache. DATA is not needed.
We read every image's size, which the baseline does not, so a second baseline also reads each file's first kilobyte.
"""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mmhandfish.annotations import load_annotations

WIDTH, HEIGHT = 64, 48
ROWS_PER_IMAGE = 10
SIDES = "baseline", "opening", "ours"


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


def measure(path: Path, side: str) -> None:
    """One side, in a process of its own. Prints its rows, seconds, CPU seconds and growth in memory."""
    before = _peak_megabytes()
    started, cpu = time.perf_counter(), time.process_time()
    if side == "ours":
        rows = len(load_annotations(path, path.parent / "images").rows)
    else:
        rows, folders = len(pd.read_csv(path)), list(os.walk(path.parent / "images"))
    if side == "opening":
        for name in (f"{folder}/{name}" for folder, _, names in folders for name in names):
            file = os.open(name, os.O_RDONLY)
            os.read(file, 1024)
            os.close(file)
    print(json.dumps([rows, time.perf_counter() - started, time.process_time() - cpu, _peak_megabytes() - before]))


def _peak_megabytes() -> float:
    status = Path("/proc/self/status")  # Linux's ru_maxrss starts at the parent's.
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def best_of_three(path: Path) -> np.ndarray:
    """(3, 4): what `measure` prints for the baseline, the baseline opening each image, and ours."""
    command = [sys.executable, __file__, "--measure", str(path)]
    runs = [[json.loads(subprocess.check_output([*command, s])) for s in SIDES] for _ in range(3)]
    return np.min(runs, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure(Path(arguments.measure[0]), arguments.measure[1])
    print("| File | Rows | Images | read_csv + walk (s) | Ours (s) | Ratio | In CPU time ", end="")
    print("| Ratio if the baseline opens each image | Our memory (MB) |\n|" + "---|" * 9)
    for rows, files in ((arguments.rows, slice(None)), (arguments.rows // 4, slice(1))):
        with tempfile.TemporaryDirectory() as folder:
            for path in generate(Path(folder), rows)[files]:
                baseline, opening, ours = best_of_three(path)
                assert baseline[0] == ours[0] == rows
                print(
                    f"| {path.stem} | {rows:,} | {rows // ROWS_PER_IMAGE:,} | {baseline[1]:.2f} | {ours[1]:.2f} "
                    f"| {ours[1] / baseline[1]:.1f}× | {ours[2] / baseline[2]:.1f}× "
                    f"| {ours[1] / opening[1]:.1f}× | {ours[3]:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
