"""Class balance of 80:20 splits on the ImageCLEFcoral 2020 labels, and the time to split 100,000 generated images.

python tools/benchmarks/split.py DATA
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import load_annotations
from mmhandfish.splits import split_annotations
from mmhandfish.splits.balance import distance

SEEDS = range(10)


def baseline(counts: np.ndarray, seed: int, swap: bool) -> float:
    """A random split and, with `swap`, the paper's method: any swap that helps, until a pass makes none."""
    order, total = np.random.default_rng(seed).permutation(len(counts)), counts.sum(axis=0)
    val, train = np.split(counts[order], [len(counts) // 5])
    held = val.sum(axis=0)
    best, improved = distance(held, total - held), swap
    while improved:
        improved = False
        for i, j in np.ndindex(len(val), len(train)):
            tried = held - val[i] + train[j]
            if (result := distance(tried, total - tried)) < best:
                best, held, improved = result, tried, True
                val[i], train[j] = train[j].copy(), val[i].copy()
    return best


def balance(data: Path) -> None:
    annotations = load_annotations(data / "exports/imageclef/train_2020_boxes.txt")
    counts = pd.crosstab(annotations.rows["image"], annotations.rows["label"]).to_numpy()
    methods = {
        "Random": (SEEDS, lambda seed: baseline(counts, seed, swap=False)),
        "The paper's swapping, as a plain loop": (SEEDS[:3], lambda seed: baseline(counts, seed, swap=True)),
        "`mmhandfish split`": (SEEDS, lambda seed: split_annotations(annotations, seed=seed).distance),
    }
    print("| Method | Seeds | Median distance | Worst distance | Seconds per split |\n|---|---|---|---|---|")
    for name, (seeds, method) in methods.items():
        started = time.perf_counter()
        results = [method(seed) for seed in seeds]
        seconds = (time.perf_counter() - started) / len(seeds)
        print(f"| {name} | {len(seeds)} | {np.median(results):.4f} | {max(results):.4f} | {seconds:.1f} |", flush=True)


def scale(images: int = 100_000, rows: int = 1_000_000, classes: int = 50) -> None:
    rng = np.random.default_rng(0)
    frame = np.sort(np.append(np.arange(images), rng.integers(images, size=rows - images)))
    dive = frame // 200
    label = (rng.zipf(1.5, rows) + dive % 5) % classes  # Skewed, and different from dive to dive.
    print("\n| Generated survey | Kept together | Distance | Split (s) | With reading and writing (s) |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.csv")
        pd.DataFrame({"image": frame, "label": label, "x": 5, "y": 5, "dive": dive}).to_csv(path, index=False)
        for group in ("image", "deployment"):
            started = time.perf_counter()
            annotations = load_annotations(path)
            loaded = time.perf_counter()
            split = split_annotations(annotations, group=group)
            seconds = time.perf_counter() - loaded
            split.write(Path(folder))
            survey = f"{images:,} images, {rows:,} points, {classes} classes"
            print(
                f"| {survey} | {group} | {split.distance:.4f} | {seconds:.1f} | {time.perf_counter() - started:.1f} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    balance(parser.parse_args().data)
    scale()
