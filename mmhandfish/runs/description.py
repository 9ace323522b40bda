"""A run: the files that scanning needs. None holds code or a path, so the folder can move."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from mmengine.config import Config
from torch import Tensor

from mmhandfish.detections.view import FrameView
from mmhandfish.runs.checkpoints import load_file
from mmhandfish.utils.config import load_config, set_everywhere, walk
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json
from mmhandfish.utils.outputs import Outputs, claim
from mmhandfish.utils.progress import say

VERSION = 1
DESCRIPTION = "run.json"
WEIGHTS = "model.safetensors"
REGISTERED = re.compile(r"(mm[a-z]+\.)?[\w-]+")


@dataclass
class Run:
    classes: list[str]
    model: dict[str, Any]  # an MMDetection model config
    view: FrameView
    frame_size: list[int] | None = None  # width and height of a typical training frame
    pipeline: list[dict] = field(default_factory=list)  # the test transforms of a config that has no `view`

    @classmethod
    def from_config(cls, cfg: Config, classes: list[str]) -> Run:
        model = cfg.model.to_dict()
        for parent, key, value in list(walk(model)):
            if key == "init_cfg" and isinstance(value, dict) and "checkpoint" in value:
                parent[key] = None  # the first weights, which may be at a path of the user's
        dataset = (cfg.get("test_dataloader") or cfg.get("val_dataloader") or {}).get("dataset", {})
        while "dataset" in dataset:
            dataset = dataset["dataset"]
        pipeline = dataset.get("pipeline") or cfg.get("test_pipeline", [])
        if views := [step["view"] for step in (*pipeline, cfg) if "view" in step]:
            return cls(classes, model, FrameView(**views[0]))
        if not pipeline:
            say(f"{cfg.filename} has neither a `view` nor a test pipeline, so a scan will not resize frames")
        steps = [s.to_dict() for s in pipeline if not s["type"].split(".")[-1].startswith(("Load", "Pack"))]
        return cls(classes, model, FrameView(), pipeline=steps)

    def save(self, folder: str | Path, weights: dict[str, Tensor]) -> None:
        with claim(folder, [DESCRIPTION, WEIGHTS], kind="run", recognise=is_of_a_run) as outputs:
            self.write(outputs, weights)

    def write(self, outputs: Outputs, weights: dict[str, Tensor]) -> None:
        """Replace the description and the weights together."""
        if not all(value.isfinite().all() for value in weights.values()):
            raise InputError(
                f"{outputs.folder}: training diverged. Lower optim_wrapper.optimizer.lr with --cfg-options"
            )
        with outputs.write(DESCRIPTION) as description, outputs.write(WEIGHTS) as file:
            file.write_bytes(safetensors.torch.save({k: v.cpu().contiguous().clone() for k, v in weights.items()}))
            description.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> Run:
        path = Path(folder, DESCRIPTION)
        if not path.is_file():
            raise InputError(f"{folder}: not a finished run: it has no {DESCRIPTION}. `mmhandfish fit` makes one")
        stored = read_json(path)
        for _, key, value in walk(stored):
            if key == "type" and not REGISTERED.fullmatch(str(value)):  # MMEngine would import and call any dotted name
                raise InputError(f"{path}: refused: {value!r} is not the name of a registered part")
        try:
            if stored.pop("version") > VERSION:
                raise InputError(f"{path}: written by a newer mmhandfish: upgrade")
            return cls(
                **stored | {"view": FrameView(**stored["view"]), "pipeline": _tuples(stored.get("pipeline", []))}
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a run's description: {error!r}") from None


def is_of_a_run(path: Path) -> bool:
    """Whether `path` lies beside a run's description, as the files of a run without a ledger do."""
    try:
        Run.load(path.parent)
    except InputError:
        return False
    return True


def _tuples(steps: list[dict]) -> list[dict]:
    """JSON has no tuples, and MMCV's transforms insist on them for sizes."""
    return [{key: tuple(v) if isinstance(v, list) else v for key, v in step.items()} for step in steps]


def open_run(source: Path, checkpoint: Path | None = None) -> tuple[Run, dict[str, Tensor], Path]:
    """The description, weights and weights file of a run folder, or of an MMDetection config and its checkpoint."""
    if source.is_file() != bool(checkpoint):
        raise InputError(f"{source}: give a run's folder alone, or a config file with --checkpoint")
    if not checkpoint:
        return Run.load(source), load_file(str(source / WEIGHTS)), source / WEIGHTS
    stored = load_file(str(checkpoint))
    classes = classes_of(stored, checkpoint)
    if not classes:
        raise InputError(f"{checkpoint}: it does not name its classes, as MMDetection 3's checkpoints do")
    cfg = load_config(source)
    set_everywhere(cfg.model, "num_classes", len(classes))
    return Run.from_config(cfg, classes), stored.get("state_dict", stored), checkpoint


def classes_of(stored: dict[str, Any], checkpoint: Path) -> list[str]:
    """From a training checkpoint, or else from the run that it lies in."""
    classes = stored.get("meta", {}).get("dataset_meta", {}).get("classes")
    if not classes and (checkpoint.parent / DESCRIPTION).is_file():
        classes = Run.load(checkpoint.parent).classes
    return list(classes or ())
