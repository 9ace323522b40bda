"""Train one stage in a folder that remembers what it was trained from, so that only the same work is resumed."""

import copy
import shutil
from pathlib import Path

from mmengine.config import Config

from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.runner import train
from mmhandfish.runs.description import DESCRIPTION, WEIGHTS
from mmhandfish.utils.files import read_json, write_json
from mmhandfish.utils.progress import say

KEY = "settings.json"


def stored_key(folder: Path) -> str | None:
    return read_json(folder / KEY).get("key") if (folder / KEY).is_file() else None


def store_key(folder: Path, key: str) -> None:
    write_json(folder / KEY, {"key": key})


def train_stage(cfg: Config, folder: Path, key: str, start: Path | None, progress: ProgressHook) -> Path:
    """Train from the weights `start`, unless the config names others, and return the final weights."""
    if stored_key(folder) != key:
        if folder.exists():
            say(f"{folder}: the data or settings have changed, so it starts afresh")
            shutil.rmtree(folder)
        store_key(folder, key)
    if not (folder / DESCRIPTION).exists():
        cfg = copy.deepcopy(cfg)
        cfg.work_dir, cfg.resume, cfg.quiet = str(folder), True, True
        cfg.load_from = cfg.load_from or (start and str(start))
        with progress:
            train(cfg, [progress])
    for checkpoint in folder.glob("*iter_*.pth"):
        checkpoint.unlink()
    return folder / WEIGHTS
