"""Peak memory and overhead of a scan, from 1,000 to 100,000 frames.

    python tools/benchmarks/scan_memory.py [DATA]

The frames are generated and tiny, and the detector is a stand-in that gives 10 random boxes a frame. So the figures
are those of the scan itself: listing, journal, ranking and result files. A real model adds a constant amount.
DATA is accepted, like the other benchmarks', and not needed. Linux only.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from mmhandfish.detections import Detections, Detector
from mmhandfish.survey.scan import scan
from mmhandfish.utils.images import write_image

BOXES = 10
PER_DIVE = 1000


class RandomDetector(Detector):
    fingerprint = "random"

    def __init__(self) -> None:
        self.classes = ["animal"]
        self.random = np.random.default_rng(0)

    def detect(self, pictures: Sequence[np.ndarray]) -> list[Detections]:
        corners = self.random.uniform(0, 20, (BOXES, 2))
        return [Detections(np.hstack([corners, corners + 10]), self.random.random(BOXES), np.zeros(BOXES, int))]


def generate(folder: Path, count: int) -> None:
    """Dives of hard links to one frame each, and a table of their positions."""
    with (folder / "positions.csv").open("w") as table:
        table.write("image,lat,lon\n")
        for n in range(count):
            name = f"dive{n // PER_DIVE:03}/PR_20090613_{n:09}_LC16.jpg"
            if n % PER_DIVE == 0:
                write_image(first := folder / "images" / name, np.zeros((32, 32, 3), np.uint8))
            else:
                os.link(first, folder / "images" / name)
            table.write(f"{name},{-43 - n % PER_DIVE * 5e-6:.7f},{148 + n // PER_DIVE * 1e-4:.7f}\n")


def measure(folder: Path, positions: Path | None) -> tuple[float, float]:
    """Peak resident megabytes and CPU seconds of one scan."""
    started = time.process_time()
    scan(RandomDetector(), folder / "images", folder / "out", positions=positions)
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(peak) / 1024, time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--frames", type=int, nargs="+", default=[1000, 10_000, 100_000])
    print("| Frames | Peak memory (MB) | CPU per frame (ms) | Resumed with a positions table (MB) |")
    print("|---:|---:|---:|---:|")
    for count in parser.parse_args().frames:
        with (
            tempfile.TemporaryDirectory() as temporary,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh,
        ):
            folder = Path(temporary)
            generate(folder, count)
            memory, seconds = fresh.submit(measure, folder, None).result()
            with_table, _ = fresh.submit(measure, folder, folder / "positions.csv").result()
        print(f"| {count:,} | {memory:.0f} | {1000 * seconds / count:.2f} | {with_table:.0f} |", flush=True)


if __name__ == "__main__":
    main()
