"""A recipe: the config that `fit` trains, with what that config declares in its `recipe` entry."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmhandfish.annotations import Annotations
from mmhandfish.engine.data import TrainingData
from mmhandfish.engine.facts import Facts
from mmhandfish.utils.config import CONFIGS, load_config
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint

STAGES = ("pretrain", "finetune")
RECIPES = {
    "default": "crops/dinov2_finetune.py",
    "instant": "crops/instant.py",
    "fast": "crops/resnet18_finetune.py",
    "paper-fcos": "fcos/fcos_r50_fpn_finetune.py",
    "paper-faster-rcnn": "faster_rcnn/faster-rcnn_r50_fpn_finetune.py",
    "coral-retinanet": "coral/retinanet_r50_fpn.py",
    "coral-yolov3": "coral/yolov3_r50_tiled.py",
    "coral-yolov3-darknet": "coral/yolov3_d53_tiled.py",
    **{f"small-{name}": f"small/{name}_r18.py" for name in ("fcos", "faster-rcnn", "retinanet", "yolov3")},
}
SHRUNK = {  # for a CPU, of each recipe whose schedule needs a GPU
    "paper-fcos": "small-fcos",
    "paper-faster-rcnn": "small-faster-rcnn",
    "coral-retinanet": "small-retinanet",
    "coral-yolov3": "small-yolov3",
    "coral-yolov3-darknet": "small-yolov3",
}
ALWAYS_KNOWN = ("amp", "randomness", "load_from", "custom_hooks")  # options that a config need not have
DATA_SETTINGS = ("images", "novel_file", "base_file", "test_file")  # `fit` sets those that a config declares


@dataclass(frozen=True)
class Declaration:
    """A config's `recipe` entry: what `fit` must know before it prepares the data.

    Attributes:
        pretrain: The config that first learns the base classes: "self", or a path under `configs/` or beside this one.
        same: Top-level entries that pre-training takes from this config, so that a change to them reaches both stages.
        outlines: Whether boxes need outlines too, as copy-paste does.
        partial_frames: Whether it can learn from frames in which only some animals are marked, as in a review.
        base_limit: The most base animals that training will use. Only so many are outlined.
        draft: The share of fine-tuning's iterations after which the detector revises its own training data.
        adapt: A further share of them, for reviews and a survey. With 0, fine-tuning learns from the reviews.
    """

    pretrain: str | None = None
    same: Sequence[str] = ()
    outlines: bool = False
    partial_frames: bool = False
    base_limit: int | None = None
    draft: float = 0.0
    adapt: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """A config for each stage, and the user's dotted options. One that starts with a stage's name is for that stage."""

    name: str  # one of `RECIPES`, or a fingerprint of the config
    stages: dict[str, Path]
    declared: Declaration
    settings: frozenset[str]  # the names that the last stage declares with `setting`
    options: Mapping[str, Any]

    @classmethod
    def named(cls, name: str | Path, options: Mapping[str, Any] | None = None, with_base: bool = True) -> Recipe:
        """One of `RECIPES`, or a config file. Without base classes, it has one stage."""
        options = options or {}
        path = CONFIGS / RECIPES[str(name)] if name in RECIPES else Path(name)
        if not path.is_file():
            raise InputError(f"no recipe {str(name)!r}: give a config file, or one of {', '.join(RECIPES)}")
        plain = load_config(path)
        if missing := {"images", "novel_file"} - set(plain.shared_settings):
            raise InputError(f"{path}: a recipe must declare `{min(missing)} = setting(…)`; see docs/mmdetection.md")
        known = {*plain, *ALWAYS_KNOWN}
        for key in options:
            entry = key.removeprefix("pretrain.").removeprefix("finetune.").split(".")[0]
            if entry in DATA_SETTINGS:
                raise InputError(f"--cfg-options: {entry} comes from the command's own arguments")
            if entry not in known:
                raise InputError(f"--cfg-options: this recipe has no setting {key}")
        no_base = {"base_file": None} if "base_file" in plain.shared_settings and not with_base else {}
        cfg = load_config(path, no_base | _for_stage("finetune", options))
        try:
            declared = Declaration(**cfg.get("recipe", {}))
        except TypeError as error:
            raise InputError(f"{path}: in `recipe`: {str(error).partition(' ')[2]}") from None
        stages = {"finetune": path}
        if declared.pretrain and with_base:
            stages = {"pretrain": _pretraining_config(declared.pretrain, path), **stages}
        identity = str(name) if name in RECIPES else fingerprint(plain.to_dict())
        return cls(identity, stages, declared, frozenset(cfg.shared_settings), options)

    def config(self, stage: str, data: TrainingData, gpu: bool = False) -> Config:
        """A stage's config for `data`, on a GPU or not."""
        facts = Facts(data, stage, gpu, self.declared.partial_frames)
        learns_base_as_novel = stage == "pretrain" and self.declared.pretrain == "self"
        files = {
            "images": data.novel.images,
            "novel_file": facts.learnt.source,
            "base_file": data.base.source if data.base and not learns_base_as_novel else None,
            "test_file": (data.test if data.test and stage == "finetune" else facts.learnt).source,
        }
        options: dict[str, Any] = {
            name: path and os.path.abspath(path) for name, path in files.items() if name in self.settings
        }
        own = _for_stage(stage, self.options)
        if self.stages[stage] != self.stages["finetune"]:
            last = load_config(self.stages["finetune"], options | own, facts)
            options |= {name: {**last[name], "_delete_": True} for name in self.declared.same}
            entries = {*load_config(self.stages[stage]), *ALWAYS_KNOWN}
            own = {key: value for key, value in own.items() if key.split(".")[0] in entries}
        return load_config(self.stages[stage], options | own, facts)

    def with_options(self, options: Mapping[str, Any]) -> Recipe:
        return replace(self, options={**self.options, **options})

    def key(self, stage: str, data: TrainingData, after: str = "") -> str:
        """A fingerprint of what a stage learns after the stage with the key `after`, on any machine, in any folder."""

        def by_content(_: str, annotations: Annotations) -> Annotations:
            facts = [annotations.exhaustive, annotations.info.get("content")]
            content = fingerprint(annotations.to_coco() | {"info": facts})
            return replace(annotations, source=Path("/", content), images=Path("/images"))

        return fingerprint([after, self.config(stage, data.mapped(by_content)).to_dict()])


def _pretraining_config(name: str, finetuning: Path) -> Path:
    if name == "self":
        return finetuning
    return CONFIGS / name if (CONFIGS / name).is_file() else finetuning.parent / name


def _for_stage(stage: str, options: Mapping[str, Any]) -> dict[str, Any]:
    shared = {key: value for key, value in options.items() if key.split(".")[0] not in STAGES}
    return shared | {key.removeprefix(f"{stage}."): v for key, v in options.items() if key.startswith(f"{stage}.")}
