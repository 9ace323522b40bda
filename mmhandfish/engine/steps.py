"""The steps of training in turn: pre-training, a draft that revises the data, fine-tuning, and adapting to a survey."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from mmengine.config import Config

from mmhandfish.annotations import Annotations
from mmhandfish.engine.data import TrainingData
from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.recipes import Recipe
from mmhandfish.engine.revision import revised, surveyed
from mmhandfish.engine.stages import STEPS, train_stage
from mmhandfish.utils.devices import choose_device
from mmhandfish.utils.files import digest

SHORTEST_DRAFT = 100  # iterations: a shorter one knows too little to revise anything
MOST_DRAFTED = 1000  # novel animals: with more, a draft's search takes minutes and gains nothing
ADAPTING_RATE = 0.5  # of the learning rate


@dataclass
class _Chain:
    """Each step starts from the weights of the one before, and is trained again only if that one has changed."""

    work: Path
    device: str | None
    names: list[str] = field(default_factory=list)
    weights: Path | None = None
    key: str = ""

    def train(self, name: str, plan: Recipe, data: TrainingData, later: int = 0) -> None:
        """`later` iterations follow in other steps."""
        stage = "pretrain" if name == "pretrain" else "finetune"
        cfg = plan.config(stage, data, choose_device(self.device).type != "cpu")
        self.key, progress = plan.key(stage, data, after=self.key), ProgressHook(STEPS[name], later)
        folder = self.work / name
        self.weights = train_stage(cfg, folder, self.key, self.weights, progress, run=self.work, device=self.device)
        self.names.append(name)


def train_steps(
    plan: Recipe, data: TrainingData, survey: Annotations | None, work: Path, device: str | None
) -> list[str]:
    """Train in subfolders of `work`, and return their names. `survey` holds unlabelled frames to adapt to."""
    cfg, chain = plan.config("finetune", data), _Chain(work, device)
    confirmed, rejected = data.confirmed, data.rejected
    adapts = bool(plan.declared.adapt and (survey or confirmed or rejected))
    if adapts:  # the steps before are then those of a run without reviews, and can be taken from one
        data = replace(data, confirmed=[], rejected=[])
    iterations = cfg.train_cfg.get("max_iters", 0)
    later = math.ceil(plan.declared.adapt * iterations) * adapts
    if "pretrain" in plan.stages and not cfg.get("load_from"):  # weights of the user's own stand in for it
        chain.train("pretrain", plan, data, iterations + later)
    last = plan
    drafted = round(plan.declared.draft * iterations)
    if drafted >= SHORTEST_DRAFT and len(data.novel.rows) <= MOST_DRAFTED:
        first = plan.with_options({"finetune.train_cfg.max_iters": drafted})
        chain.train("draft", first, data, iterations - drafted + later)
        data, last = revised(data, work / "draft", device), _going_on(plan, cfg, iterations - drafted)
    chain.train("finetune", last, data, later)
    data = surveyed(data, survey, work / "finetune", device) if survey else data
    if adapts and (data.suspects or confirmed or rejected):
        data = replace(data, confirmed=confirmed, rejected=rejected)
        chain.train("adapt", _going_on(plan, cfg, later, ADAPTING_RATE), data)
    return chain.names


def adapt_step(plan: Recipe, data: TrainingData, weights: Path, work: Path, device: str | None) -> list[str]:
    """Only the last of `train_steps`, from finished `weights`."""
    cfg, chain = plan.config("finetune", data), _Chain(work, device, weights=weights, key=digest(weights))
    iterations = math.ceil((plan.declared.adapt or 1) * cfg.train_cfg.max_iters)
    chain.train("adapt", _going_on(plan, cfg, iterations, ADAPTING_RATE), data)
    return chain.names


def _going_on(plan: Recipe, cfg: Config, iterations: int, rate: float = 1.0) -> Recipe:
    """`plan`, whose fine-tuning is `cfg`, for a step that keeps the head of the step before."""
    options = {
        "train_cfg.max_iters": iterations,
        "optim_wrapper.optimizer.lr": rate * cfg.optim_wrapper.optimizer.lr,
        "load_from": None,
        "custom_hooks": [hook for hook in cfg.get("custom_hooks", []) if hook["type"] != "ResetHeadHook"],
    }
    return plan.with_options({f"finetune.{key}": value for key, value in options.items()})
