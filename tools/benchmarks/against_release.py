"""Processor time of `fit` and `scan` against release 0.1's, each side in its own process, on one thread.

python tools/benchmarks/against_release.py DATA RELEASE_CHECKOUT WORK [--avx2]

WORK is that of few_shot.py. To keep this to minutes, the parts of `fit` on `seafloor` are timed on a sample and scaled
to the whole job: some points, and a few iterations. The release scans with those barely trained weights, at the scale
that it would choose, and without the second looks at a large picture, which flatters it.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import typer

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
ITERATIONS, FRAMES = 10, 16
# The whole job of each side: rare points, common points, the efforts that they get, and iterations.
JOBS: dict[str, Any] = {
    "release": {"novel_50": (50, "thorough"), "base": (1785, "fast"), "iterations": 2600},
    "present": {"novel_50": (50, "auto"), "base": (300, "auto"), "iterations": 1400},
}
RELEASE_SIDES = {"seafloor": 332, "deepsea": 395, "brittle": 800}


def seconds(job: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    started = time.process_time()
    job(*args, **kwargs)
    return time.process_time() - started


def measure(side: str, data: Path, work: Path, scratch: Path) -> dict[str, float]:
    """The seconds of each part, through the documented names that both checkouts have."""
    from mmengine.hooks import IterTimerHook

    from mmhandfish.annotations import load_annotations
    from mmhandfish.engine.fit import fit
    from mmhandfish.labelling import SAMPointToBox
    from mmhandfish.survey.detector import load_detector

    task, job, times = data / "seafloor", JOBS[side], {}
    for name, frames in (("novel_50", 3), ("base", 16)):
        (whole, effort), points = job[name], load_annotations(task / f"{name}_points.csv", task / "images")
        convert, out = SAMPointToBox(effort=effort).convert, scratch / f"{name}.json"
        few, more = (points.subset(points.frames.index[:count]) for count in (frames, 2 * frames))
        convert(few, out)  # its answers are kept, so the next call's time is that of the added points
        loading = seconds(convert, few.subset(few.frames.index[1:]), out)
        added = seconds(convert, more, out) - loading
        times[f"Outlining {name}"] = added / (len(more.rows) - len(few.rows)) * whole

    ticks: list[float] = []
    IterTimerHook.before_train_iter = lambda *_, **__: ticks.append(time.process_time())  # type: ignore[method-assign]
    IterTimerHook.after_train_iter = lambda *_, **__: None  # type: ignore[method-assign]
    options = {"pretrain.train_cfg.max_iters": 1, "finetune.train_cfg.max_iters": ITERATIONS + 3}
    run = fit(
        scratch / "novel_50.json", task / "images", scratch / "run", base=scratch / "base.json", cfg_options=options
    )
    times["Training"] = (ticks[-1] - ticks[-1 - ITERATIONS]) / ITERATIONS * job["iterations"]
    times["fit"] = sum(times.values())

    for name, short_side in RELEASE_SIDES.items():
        if side == "present":
            detector = load_detector(work / f"{name}-50-default-0")
        else:
            detector = load_detector(run)
            detector.view = replace(detector.view, short_side=short_side)
            detector.network.model.promising = 0.0 if name == "seafloor" else None
        listed = load_annotations(data / name / "test.json").frames.index
        paths = [data / name / "images" / image for image in listed[:: len(listed) // FRAMES][:FRAMES]]
        each = [seconds(lambda d, path: d.detect([d.view.read(path)]), detector, path) for path in [paths[0], *paths]]
        times[f"scan of {name}, a frame"] = sum(each[1:]) / FRAMES
    return times


def main(data: Path, release: Path, work: Path, avx2: bool = False, side: str = typer.Option("", hidden=True)) -> None:
    if side:
        with TemporaryDirectory() as scratch:
            print(json.dumps(measure(side, data, work, Path(scratch))))
        return
    table = {}
    for name, checkout in (("release", release), ("present", Path(__file__).parents[2])):
        environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"} | (AVX2 if avx2 else {})
        command = [sys.executable, __file__, str(data), str(release), str(work), "--side", name]
        table[name] = json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])
    times = pd.DataFrame(table)
    print(times.assign(ratio=times["release"] / times["present"]).round(2).to_markdown())


if __name__ == "__main__":
    typer.run(main)
