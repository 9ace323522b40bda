"""Time and peak memory of every feature, on a generated survey and on one ten times as large.

python tools/benchmarks/timing.py [--only NAME ...]

Each feature runs twice in a new process, into fresh folders: the first time is what a command costs, and the second,
with the libraries loaded, is what the Python function costs. Squidle+ is not timed: that is its server's work.
"""

import argparse
import json
import os
import resource
import runpy
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

TOOLS, CONFIG = Path(__file__).parents[1], Path(__file__).parents[2] / "configs/crops/resnet18_finetune.py"
DATA = "images=images base_file=convert-base/base.json novel_file=convert/novel.json test_file=convert/novel.json"
TRAINING = f"{CONFIG} --work-dir OUT --cfg-options {DATA} view.short_side=384 load_from=None"
# In order: a feature's first output stays in the folder of its name. {n} is 1 or 10.
FEATURES = {
    "--help": "--help",
    "annotate": "annotate survey OUT/clicks.json",
    "points": "points base.csv --images images",
    "split": "split base.csv --images images --out OUT",
    "convert": "convert novel.csv --images images --out OUT/novel.json --effort fast",
    "convert-base": "convert base.csv --images images --out OUT/base.json --effort fast",
    "fit": "fit convert/novel.json --images images --out OUT --cfg-options train_cfg.max_iters={n}0",
    "fit-instant": "fit convert/novel.json --images images --out OUT --recipe instant",
    "scan": "scan fit survey --positions positions.csv --out OUT",
    "scan-video": "scan fit dive.mp4 --out OUT",
    "export": "export fit --out OUT/model.onnx",
    "evaluate": "evaluate truth.json scan --out OUT",
    "classical": "classical truth.json survey --images survey --out OUT",
    "fuse": "fuse scan classical --out OUT",
    "imageclef": "imageclef scan --out OUT/run.txt",
    "review": "review fuse {n}",
    "estimate": "estimate fuse --out OUT",
    "records": "records fuse --out OUT",
    "experiment": "experiment convert/novel.json --base convert-base/base.json --test truth.json --images . --out OUT"
    " --seeds 1 --recipes fast --pretraining no --masks base --sizes 2 --cfg-options train_cfg.max_iters={n}0",
    "anchors": "anchors convert/novel.json --out OUT/anchors.py",
    "enhance": "enhance survey --out OUT",
    "quality": "quality survey --out OUT/quality.csv",
    "train.py": f"train.py {TRAINING} train_cfg.max_iters={{n}}0",
    "test.py": f"test.py {TRAINING.replace(' ', ' train.py/model.safetensors ', 1)}",
    "browse_dataset.py": f"browse_dataset.py {TRAINING} --count {{n}}0 --out OUT/samples.jpg",
}


def review_pages(scan: Path, pages: int) -> None:
    """Open the review, and for each page fetch its crops and confirm them, as the browser does."""
    from fastapi.testclient import TestClient

    from mmhandfish.review.jobs import Session, page_app
    from mmhandfish.review.opening import open_review

    page, app = runpy.run_path(str(TOOLS / "benchmarks/review.py")), page_app(Session(open_review(scan)))
    with TestClient(app, base_url="http://127.0.0.1/api/") as client:
        page["connect"](client, app.state.token)
        for _ in range(pages):
            page["decide"](client, page["show_page"](client), "yes")


def click_frames(images: str, out: str) -> None:
    """Open a bare folder, and in each frame click an animal and finish the frame, without outlining it."""
    from mmhandfish.review.opening import open_folder

    review = open_folder(images, out)
    review.add_class("animal")
    for name in review.names:
        review.add(name, "animal", (100, 100))
        review.finish(name)


def run_feature(name: str, scale: str, out: str) -> None:
    first, *_ = words = FEATURES[name].format(n=scale).replace("OUT", out).split()
    if first.endswith(".py"):
        sys.argv = words
        runpy.run_path(str(TOOLS / first))["main"]()
    elif first == "review":
        review_pages(Path(words[1]), int(words[2]))
    elif first == "annotate":
        click_frames(*words[1:])
    else:
        from mmhandfish.cli import app

        app(words, standalone_mode=False)


def run_twice(name: str, scale: str, started: str) -> None:
    """In the child process. Writes both times and the peak memory."""
    times, start = [], float(started)
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").resolve())
    for out in (name, f"{name}.again"):
        run_feature(name, scale, out)
        times.append(time.time() - start)
        start = time.time()
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    Path("times.json").write_text(json.dumps([*times, peak / 2 ** (20 if sys.platform == "darwin" else 10)]))


def generate(folder: Path, scale: int) -> None:
    """Write the survey, and a video that shows each of its frames for half a second."""
    from mmhandfish.demo.survey import generate_survey
    from mmhandfish.utils.images import read_image

    generate_survey(folder, novel=6 * scale, base=6 * scale, frames=12 * scale)
    write_video = runpy.run_path(str(TOOLS.parent / "tests/generated_video.py"))["write_video"]
    stills = map(read_image, sorted(folder.glob("survey/*.jpg")))
    write_video(folder / "dive.mp4", (still for still in stills for _ in range(12)), rate=24)


def main() -> None:
    from huggingface_hub.constants import HF_HOME

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(FEATURES), help="with the features whose output they use")
    names = parser.parse_args().only
    print(
        "| Feature | Command (s) | ×10 | Python (s) | ×10 | Growth in Python | Peak (MB) | ×10 |",
        "|---" * 8 + "|",
        sep="\n",
    )
    with TemporaryDirectory() as temporary:
        folders = {scale: Path(temporary, str(scale)) for scale in (1, 10)}
        with ProcessPoolExecutor() as pool:  # a child's peak memory is at least its parent's, so this one stays small
            list(pool.map(generate, folders.values(), folders))
        for name in names:
            results = []
            for scale, folder in folders.items():
                command = [sys.executable, os.path.abspath(__file__), "child", name, str(scale), str(time.time())]
                done = subprocess.run(command, cwd=folder, env=os.environ | {"HF_HOME": HF_HOME}, capture_output=True)
                if done.returncode:
                    sys.exit(done.stderr.decode())
                results.append(json.loads((folder / "times.json").read_text()))
            (cold, warm, peak), (cold10, warm10, peak10) = results
            print(
                f"| `{name}` | {cold:.2f} | {cold10:.2f} | {warm:.2f} | {warm10:.2f} | {warm10 / warm:.1f}× "
                f"| {peak:.0f} | {peak10:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    run_twice(*sys.argv[2:]) if sys.argv[1:2] == ["child"] else main()
