"""How long training will take, from a few iterations on rough boxes, before the points have been outlined."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from mmengine.runner import Runner

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.engine.data import TrainingData, stored
from mmhandfish.engine.progress_hook import TimingHook
from mmhandfish.engine.recipes import Recipe
from mmhandfish.engine.runner import train
from mmhandfish.utils.devices import choose_device

FRAMES = 4
ROUGH_SIDE = 0.08  # of the frame's short side


class _Timed(Exception):
    """Ends a rehearsal, with the seconds that the whole stage would take."""


class _StopWhenTimed(TimingHook):
    def timed(self, runner: Runner, seconds: float) -> None:
        raise _Timed(seconds * runner.max_iters)


def training_seconds(recipe: Recipe, novel: Annotations, base: Annotations | None, device: str | None) -> float:
    """The time that all of a recipe's stages would take on `device`."""
    total = 0.0
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        data = TrainingData(_rough(novel, folder / "novel.json"), base and _rough(base, folder / "base.json"))
        for stage in recipe.stages:
            cfg = recipe.config(stage, data, choose_device(device).type != "cpu")
            cfg.work_dir, cfg.quiet = str(folder / stage), True
            try:
                train(cfg, [_StopWhenTimed()], device=device, anonymous_in=folder)
            except _Timed as timed:
                total += timed.args[0]
    return total


def _rough(annotations: Annotations, path: Path) -> Annotations:
    """A few frames, stored with a square for each bare point, and with each box as its own outline."""
    few = annotations.subset(annotations.rows["image"].unique()[:FRAMES])
    sizes = few.frames.loc[few.rows["image"], ["width", "height"]].to_numpy(float)
    points, half = few.rows[["x", "y"]].to_numpy(float), ROUGH_SIDE / 2 * sizes.min(axis=1, keepdims=True)
    squares = np.hstack([points - half, points + half]).clip(0, np.tile(sizes, 2))
    boxes = np.where(few.rows[BOX].isna(), squares, few.rows[BOX])
    outlines = [[[x1, y1, x2, y1, x2, y2, x1, y2]] for x1, y1, x2, y2 in boxes.tolist()]
    rows = few.rows.assign(**dict(zip(BOX, boxes.T, strict=True)), outline=outlines, extra=None)
    return stored(replace(few, rows=rows), path)
