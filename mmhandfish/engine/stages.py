"""Train one stage in a folder that remembers what it was trained from, so that only the same work is resumed."""

import copy
import shutil
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.runner import checkpoints_in, train
from mmhandfish.runs.description import DESCRIPTION, WEIGHTS
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json
from mmhandfish.utils.progress import say

KEY = "settings.json"
# A run's folders of training, in order, and what the user is told of each.
STEPS = {"pretrain": "Pre-training", "draft": "Training a draft", "finetune": "Training", "adapt": "Adapting"}


def stored_settings(folder: Path) -> dict[str, Any]:
    """What a run or a stage has recorded about itself. A file that is not such a record gives nothing."""
    try:
        stored = read_json(folder / KEY)
    except InputError, OSError:
        return {}
    return stored if isinstance(stored, dict) else {}


def train_stage(
    cfg: Config, folder: Path, key: str, start: Path | None, progress: ProgressHook, *, run: Path, device: str | None
) -> Path:
    """Train in `folder`, inside the folder `run`, and return the final weights.

    Training starts from the weights `start`, unless the config names others.
    """
    if (earlier := stored_settings(folder).get("key")) != key:
        if earlier:
            say(f"{progress.name}: the data or settings have changed, so it starts afresh")
        shutil.rmtree(folder, ignore_errors=True)
        write_json(folder / KEY, {"key": key})
    if not (folder / DESCRIPTION).exists():
        cfg = copy.deepcopy(cfg)
        cfg.work_dir, cfg.resume, cfg.quiet = str(folder.resolve()), True, True
        cfg.load_from = cfg.get("load_from") or (start and str(start.resolve()))
        with progress:
            train(cfg, [progress], device=device, overwrite=True, anonymous_in=run)
    for path in (*checkpoints_in(folder), *folder.glob("best_*.pth"), folder / "last_checkpoint"):
        path.unlink(missing_ok=True)
    return folder / WEIGHTS
