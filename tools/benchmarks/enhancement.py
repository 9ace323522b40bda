"""CPU time and memory of RD and Fusion, against the step-by-step versions that the tests check them with.

python tools/benchmarks/enhancement.py DATA
"""

import resource
import runpy
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from mmhandfish.enhancement import enhance
from mmhandfish.utils.images import list_images, read_image

LITERAL = Path(__file__).parents[2] / "tests" / "enhancement" / "literal.py"
LARGE = 4032, 3024


def seconds_per_megapixel(function: Callable[[np.ndarray], object], images: list[np.ndarray]) -> float:
    cv2.setNumThreads(1)
    started = time.process_time()
    for image in images:
        function(image)
    return (time.process_time() - started) / sum(image.size / 3e6 for image in images)


def large(path: Path, method: str) -> tuple[float, float]:
    """Seconds per megapixel at 12 megapixels, and this process's peak memory in GB."""
    seconds = seconds_per_megapixel(partial(enhance, method=method), [cv2.resize(read_image(path), LARGE)])
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main(data: Path) -> None:
    paths = [data / "auv_frames" / name for name in list_images(data / "auv_frames")[:2]]
    # First, and in new processes: a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        at_large = {method: pool.submit(large, paths[0], method).result() for method in ("rd", "fusion")}
    images, literal = [read_image(path) for path in paths], runpy.run_path(str(LITERAL))
    print("| Method | s/MP on AUV frames | Step-by-step version, s/MP | Ratio | s/MP at 12 MP | Peak memory at 12 MP |")
    print("|---|---|---|---|---|---|")
    for method, (seconds, memory) in at_large.items():
        ours = seconds_per_megapixel(partial(enhance, method=method), images * 5)
        slow = seconds_per_megapixel(literal[method], images)
        print(f"| {method} | {ours:.3f} | {slow:.2f} | {slow / ours:.0f}× | {seconds:.3f} | {memory:.2f} GB |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
