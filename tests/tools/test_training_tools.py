"""The scripts in tools/, as real processes."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from mmhandfish.utils.images import image_size

ROOT = Path(__file__).parents[2]
STEMS = {"fcos": "configs/fcos/fcos_r50_fpn", "faster_rcnn": "configs/faster_rcnn/faster-rcnn_r50_fpn"}


def tool(*arguments, options, gpus=False):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "PYTHON": sys.executable,
            "PORT": str(free.getsockname()[1]),
            "OMP_NUM_THREADS": "1",
        }
    if not gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable] * arguments[0].endswith(".py") + [*map(str, arguments), "--cfg-options"]
    command += [f"{key}={value}" for key, value in options.items()]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    assert not re.findall(r"/mm(?:engine|det|handfish)/\S+ \w+Warning: .*", done.stderr)
    return done.stdout


@pytest.mark.parametrize("detector", STEMS)
@pytest.mark.parametrize("gpus", [False, pytest.param(True, marks=pytest.mark.cuda)], ids=["gloo", "nccl"])
def test_two_processes_through_both_stages(tiny_options, tmp_path, detector, gpus):
    if gpus and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    options = tiny_options(detector) | {"train_cfg.max_iters": 8, "model.backbone.zero_init_residual": False}
    pretrain, finetune = (f"{STEMS[detector]}_{stage}.py" for stage in ("pretrain", "finetune"))
    tool("tools/dist_train.sh", pretrain, 2, "--work-dir", tmp_path / "pre", options=options, gpus=gpus)
    options["load_from"] = tmp_path / "pre" / "iter_4.pth"  # eight images, in two processes
    tool("tools/dist_train.sh", finetune, 2, "--work-dir", tmp_path, "--resume", "--amp", options=options, gpus=gpus)

    before, after = load_file(tmp_path / "pre" / "model.safetensors"), load_file(tmp_path / "model.safetensors")
    assert torch.equal(before["backbone.layer3.1.conv2.weight"], after["backbone.layer3.1.conv2.weight"])
    assert not torch.equal(before["backbone.layer4.1.conv2.weight"], after["backbone.layer4.1.conv2.weight"])

    checkpoint, where = tmp_path / "iter_4.pth", ("--work-dir", tmp_path)
    two = tool("tools/dist_test.sh", finetune, checkpoint, 2, *where, options=options, gpus=gpus).splitlines()[-1]
    assert re.fullmatch(r"AP50 [\d.]+  AP [\d.]+  frames_found [\d.]+  centre_AP [\d.]+", two)
    if not gpus:
        assert tool("tools/test.py", finetune, checkpoint, *where, options=options).splitlines()[-1] == two


THREADS_AT_EXIT = """
import atexit, pathlib, runpy, sys

def threads():
    return " ".join(path.read_text().strip() for path in pathlib.Path("/proc/self/task").glob("*/comm"))

atexit.register(lambda: print("at exit:", threads()))  # registered first, so it runs last
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
print("at work:", threads())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names from /proc")
def test_no_gloo_thread_outlives_the_interpreter(tiny_options, tmp_path):
    """One that does aborts a finished job, but only now and then. Its presence shows every time."""
    script = tmp_path / "threads.py"
    script.write_text(THREADS_AT_EXIT)
    config, flags = f"{STEMS['fcos']}_finetune.py", ("--launcher", "pytorch", "--work-dir", tmp_path)
    options = tiny_options("fcos") | {"load_from": None}
    for command in ("tools/train.py", config), ("tools/test.py", config, tmp_path / "model.safetensors"):
        printed = tool("tools/launch.sh", 1, script, *command, *flags, options=options)
        at_work, at_exit = printed.splitlines()[-2:]
        assert at_work.startswith("at work:") and "gloo" in at_work
        assert at_exit.startswith("at exit:") and "gloo" not in at_exit


def test_browse_dataset(tiny_options, tmp_path):
    arguments = f"{STEMS['fcos']}_finetune.py", "--out", tmp_path / "samples.png", "--count", 8
    tool("tools/browse_dataset.py", *arguments, options=tiny_options("fcos"))
    assert image_size(tmp_path / "samples.png") == (4 * 384, 2 * 384)
