"""Processor time of `fit` and `scan` against release 0.1's, each side in its own process, on one thread.

python tools/benchmarks/against_release.py DATA RELEASE_CHECKOUT WORK [--avx2]

WORK is that of few_shot.py. To keep this to minutes, the parts of `fit` on `seafloor` are timed on a sample and scaled
to the whole job: some points, and a few iterations. The release scans at the scale that it would choose, with the
weights in WORK, so that it has as much to look at twice.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
import typer
from safetensors.torch import load_file, save_file

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
ITERATIONS, FRAMES = 10, 20
# The whole job of each side: rare points, common points, the efforts that they get, and iterations.
JOBS: dict[str, Any] = {
    "release": {"novel_50": (50, "thorough"), "base": (1785, "fast"), "iterations": 2600},
    "present": {"novel_50": (50, "auto"), "base": (300, "auto"), "iterations": 1800},
}
RELEASE_SIDES = {"seafloor": 332, "deepsea": 395, "brittle": 800}


def seconds(job: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    started = time.process_time()
    job(*args, **kwargs)
    return time.process_time() - started


def frame_seconds(detector: Any, task: Path, listing: str) -> float:
    """The mean time of reading and searching one of the listed frames, after a first."""
    listed = json.loads((task / listing).read_bytes())["images"]
    paths = [task / "images" / image["file_name"] for image in listed[:: len(listed) // FRAMES][:FRAMES]]
    each = [seconds(lambda path: detector.detect([detector.view.read(path)]), path) for path in [paths[0], *paths]]
    return sum(each[1:]) / FRAMES


def as_release(trained: Path, own: Path, short_side: int) -> Path:
    """The release's `own` run with the `trained` weights, whose head has one layer less and whose window is larger."""
    run = shutil.copytree(trained / "samples", own.with_name(trained.name) / "samples").parent
    stored, weights = json.loads((own / "run.json").read_bytes()), load_file(trained / "model.safetensors")
    stored["view"]["short_side"], stored["model"]["bbox_head"]["stacked_convs"] = short_side, 1
    (run / "run.json").write_text(json.dumps(stored), encoding="utf-8")
    codes = weights["backbone.vit.pos_embed"].reshape(16, 16, -1)[2:14, 2:14]
    weights["backbone.vit.pos_embed"] = codes.reshape(1, 144, -1).contiguous()
    del weights["look_space.basis"]
    save_file(weights, run / "model.safetensors")
    return run


def cap_release() -> None:
    """The release ignores the cap. Make it choose as on a processor with AVX2 alone: float32, and no 8-bit model."""
    torch.cpu._is_avx512_bf16_supported = lambda: False
    torch.cpu.get_capabilities = dict  # type: ignore[assignment]
    vars(import_module("mmhandfish.survey.quantised"))["use_openvino"] = lambda *_: None


def measure(side: str, data: Path, work: Path, scratch: Path) -> dict[str, float]:
    """The seconds of each part, through the documented names that both checkouts have."""
    from mmengine.hooks import IterTimerHook

    from mmhandfish.annotations import load_annotations
    from mmhandfish.engine.fit import fit
    from mmhandfish.labelling import SAMPointToBox
    from mmhandfish.survey.detector import load_detector

    if side == "release" and os.environ.get("ONEDNN_MAX_CPU_ISA"):
        cap_release()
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
    times["Searching the training frames"] = 0
    if side == "present":
        from mmhandfish.engine.revision import FRAMES as SEARCHED

        draft = load_detector(work / "seafloor-50-default-0" / "draft", runtime="half")
        times["Searching the training frames"] = SEARCHED * frame_seconds(draft, task, "base.json")
    times["fit"] = sum(times.values())

    for name, short_side in RELEASE_SIDES.items():
        trained = work / f"{name}-50-default-0"
        detector = load_detector(trained if side == "present" else as_release(trained, run, short_side))
        times[f"scan of {name}, a frame"] = frame_seconds(detector, data / name, "test.json")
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
