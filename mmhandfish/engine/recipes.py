"""The recipes of `fit`: which configs they are, and how the user's data changes them."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from mmengine.config import Config

from mmhandfish.anchors import fit_anchors, training_sizes
from mmhandfish.annotations import Annotations
from mmhandfish.datasets.trusted_points import trust_points
from mmhandfish.detections.view import FrameView
from mmhandfish.engine.data import TrainingData
from mmhandfish.utils.config import CONFIGS, load_config, override, walk
from mmhandfish.utils.errors import InputError

STAGES = ("pretrain", "finetune")
MAX_ENLARGEMENT = 2


@dataclass(frozen=True)
class Recipe:
    finetune: str
    pretrain: str

    @classmethod
    def named(cls, name: str) -> "Recipe":
        if name not in RECIPES:
            raise InputError(f"no recipe {name!r}; there are {', '.join(RECIPES)}")
        return RECIPES[name]

    def configs(self, options: Mapping[str, Any]) -> dict[str, Config]:
        """Each stage's config. An option applies to both stages unless it starts with one's name and a dot."""
        configs = {stage: load_config(CONFIGS / getattr(self, stage)) for stage in STAGES}
        for key in options:
            stage, _, rest = key.partition(".")
            names = configs.get(stage, ()) if stage in STAGES else {name for cfg in configs.values() for name in cfg}
            if (rest.split(".")[0] if stage in STAGES else stage) not in {*names, "amp", "copy_paste"}:
                raise InputError(f"--cfg-options: this recipe has no setting {key}")
        return configs


def _two_stages(stem: str) -> Recipe:
    return Recipe(f"{stem}_finetune.py", f"{stem}_pretrain.py")


RECIPES = {
    "default": _two_stages("crops/dinov2"),
    "fast": _two_stages("crops/resnet18"),
    "paper-fcos": _two_stages("fcos/fcos_r50_fpn"),
    "paper-faster-rcnn": _two_stages("faster_rcnn/faster-rcnn_r50_fpn"),
    "coral-retinanet": Recipe(*["coral/retinanet_r50_fpn.py"] * 2),
    "coral-yolov3": Recipe(*["coral/yolov3_r50_tiled.py"] * 2),
    "coral-yolov3-darknet": Recipe(*["coral/yolov3_d53_tiled.py"] * 2),
}


def options_for(stage: str, options: Mapping[str, Any]) -> dict[str, Any]:
    shared = {key: value for key, value in options.items() if key.split(".")[0] not in STAGES}
    return shared | {key.removeprefix(f"{stage}."): v for key, v in options.items() if key.startswith(f"{stage}.")}


def adapt(cfg: Config, stage: str, data: TrainingData, options: Mapping[str, Any]) -> Config:
    """Point a stage's config at the data and fit it to that data and to this machine. `options` have the last word."""
    workers = min(8, os.cpu_count() or 1) if torch.cuda.is_available() else 0  # on a CPU, the network needs every core
    learnt = data.base if data.base and stage == "pretrain" else data.novel
    settings: dict[str, Any] = {
        "load_from": None,
        "images": str(data.images),
        "novel_file": str(learnt.source),
        "test_file": str(learnt.source),
        "train_dataloader.num_workers": workers,
        "test_dataloader.num_workers": workers,
    }
    if "gpu_batch_size" in cfg and torch.cuda.is_available():
        settings["train_dataloader.batch_size"] = options.get("gpu_batch_size", cfg.gpu_batch_size)
    if data.base:
        settings["base_file"] = str(data.base.source)
    elif "copy_paste" in cfg:
        settings |= {"copy_paste.novel_mask": None, "copy_paste.base_mask": None}
    if "animal_size" in cfg:
        view = view_for(data.novel, options.get("animal_size", cfg.animal_size))
        settings |= {"view.short_side": view.short_side, "view.altitude": view.altitude}
    if "negatives" in cfg:
        like = cfg.negatives.datasets[0]
        settings["negatives.datasets"] = [
            *(_dataset(like, annotations) for annotations in (data.base, data.empty) if annotations),
            *(_dataset(_at_boxes(like), annotations) for annotations in data.rejected),
        ]
    if stage == "pretrain" and data.base and not data.base.exhaustive:
        _ignore_unmarked_ground(cfg.model)
    cfg = override(cfg, {**settings, **options})
    if cfg.get("fit_anchors"):
        scale = cfg.view.short_side and (sys.maxsize, cfg.view.short_side)
        cfg.model.bbox_head.anchor_generator.update(fit_anchors(training_sizes(learnt, scale)))
    if stage == "finetune" and data.confirmed:
        novel = {**cfg.train_dataloader.dataset, "metainfo": {"classes": data.novel.classes}}
        parts = [_dataset(novel, data.novel), *(_dataset(_at_boxes(novel), found) for found in data.confirmed)]
        cfg.train_dataloader.dataset = {"type": "ConcatDataset", "datasets": parts}
    return cfg


def _dataset(like: dict, annotations: Annotations) -> dict:
    return {**like, "ann_file": str(annotations.source), "data_prefix": {"img": str(annotations.images)}}


def _at_boxes(dataset: dict) -> dict:
    """A review vouches for its boxes, not for the rest of their frames, so crops never stray from them."""
    steps = [{**step, "around_animal": 1.0} if "around_animal" in step else step for step in dataset["pipeline"]]
    return {**dataset, "pipeline": steps}


def view_for(annotations: Annotations, animal_size: float) -> FrameView:
    """The scale at which the median animal is `animal_size` px across.

    It follows the altitude if most frames have one, and that makes the animals' sizes more alike.
    """
    rows = trust_points(annotations)
    frames = annotations.frames.loc[rows["image"]]
    sides = frames[["width", "height"]].min(axis=1).to_numpy(float)
    shares = np.sqrt((rows["x2"] - rows["x1"]) * (rows["y2"] - rows["y1"])).to_numpy().clip(1) / sides
    altitudes, view = frames["altitude"].to_numpy(float), FrameView()
    if np.mean(altitudes > 0) > 0.5:
        by_altitude = FrameView(altitude=float(np.median(altitudes[altitudes > 0])))
        corrected = shares * [by_altitude.zoom(altitude) for altitude in altitudes]
        if np.log(corrected).std() <= np.log(shares).std():
            view, shares = by_altitude, corrected
    return replace(view, short_side=round(min(animal_size / np.median(shares), MAX_ENLARGEMENT * np.median(sides))))


def _ignore_unmarked_ground(model: dict) -> None:
    """Sample points leave most animals unmarked, so only the ground beside a marked one is background."""
    for parent, key, value in list(walk(model)):
        if key == "neg_iou_thr":
            parent[key] = (0.01, value)
        elif value == "PointFCOSHead":
            parent["exhaustive"] = False
