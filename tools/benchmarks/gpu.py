"""Every CUDA check and timing, in under ten minutes. Run `mmhandfish weights` first, so that no download is timed.

python tools/benchmarks/gpu.py DATA --out DIR

Each row is a command of its own, whose output is in DIR. A row that fails does not stop the others.
"""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer
from tabulate import tabulate

from mmhandfish.cli import run
from mmhandfish.engine.recipes import RECIPES
from mmhandfish.utils.errors import InputError

ROOT = Path(__file__).parents[2]
MAIN = "from mmhandfish.cli import main; main()"
SMALL_GPU = "import torch; torch.cuda.set_per_process_memory_fraction(4e9 / torch.cuda.mem_get_info()[1]); "


@dataclass(frozen=True)
class Check:
    name: str
    arguments: list[object]  # of Python
    figure: str = ""  # a pattern for the part of the output that the table shows
    goal: str = ""


def checks(data: Path, out: Path) -> list[Check]:
    task, images = data / "seafloor", ["--images", data / "seafloor" / "images"]
    points = [task / "novel_50_points.csv", "--base", task / "base_points.csv", *images]
    short = ["fit", task / "novel_50.json", *images, "--cfg-options", "train_cfg.max_iters=30", "amp=True"]
    scanned = [task / "images", "--frames", task / "test.json", "--out", out / "scan"]
    papers = [name for name in RECIPES if name.startswith(("paper", "coral")) and "darknet" not in name]
    tests = [path for path in sorted(ROOT.glob("tests/**/*.py")) if "mark.cuda" in path.read_text(encoding="utf-8")]
    timed = [data, out / "paper-fcos", out / "default", "--rounds", 1, "--frames", 400]
    return [
        Check("Tests marked cuda", ["-m", "pytest", "-q", "-m", "cuda", *tests], r"\d+ (?:passed|failed).*"),
        Check("fit, from points", ["-c", MAIN, "fit", *points, "--out", out / "default"], goal="120 s"),
        Check("scan of 400 frames", ["-c", MAIN, "scan", out / "default", *scanned]),
        Check("evaluate", ["-c", MAIN, "evaluate", task / "test.json", out / "scan"], r"AP50 +[\d.]+", "as on a CPU"),
        *(
            Check(f"{name}, 30 iterations", ["-c", MAIN, *short, "--recipe", name, "--out", out / name])
            for name in papers
        ),
        Check(
            "Batches of 32 in 4 GB",
            [
                *("-c", SMALL_GPU + MAIN, *short, "train_dataloader.batch_size=32"),
                *("--recipe", "coral-retinanet", "--out", out / "halved"),
            ],
            r"Going on in batches of \d+",
            "goes on",
        ),
        Check(
            "scan against inference_detector",
            [ROOT / "tools/benchmarks/scan_speed.py", *timed],
            goal="3×; see the table below",
        ),
    ]


def main(data: Path, out: Annotated[Path, typer.Option(help="A new folder for the runs and logs.")]) -> None:
    if not torch.cuda.is_available():
        raise InputError("this machine has no CUDA GPU")
    if out.exists():
        raise InputError(f"{out}: exists, and finished work would not be timed; choose another --out")
    out.mkdir(parents=True)
    rows, printed = [], ""
    for number, check in enumerate(checks(data.resolve(), out.resolve()), 1):
        started, command = time.monotonic(), [sys.executable, *map(str, check.arguments)]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        (out / f"{number}.log").write_text(printed := done.stdout, encoding="utf-8")
        figures = re.findall(check.figure, printed) if check.figure else []
        result = f"failed: see {number}.log" if done.returncode else figures[-1] if figures else "ran"
        rows.append((check.name, result, round(time.monotonic() - started), check.goal))
        print(*rows[-1][:3], sep="\t", file=sys.stderr, flush=True)
    print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, PyTorch {torch.__version__}\n")
    print(tabulate(rows, ["Check", "Result", "Seconds", "Goal"], "github"), printed, sep="\n\n")


if __name__ == "__main__":
    run(partial(typer.run, main))
