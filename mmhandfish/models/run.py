"""A run: the two files that scanning needs. Neither holds code or a path, so the folder can move."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from mmhandfish.errors import InputError
from mmhandfish.files import atomic, read_json, write_json
from mmhandfish.view import View

VERSION = 1
DESCRIPTION = "run.json"
WEIGHTS = "model.safetensors"


@dataclass
class Run:
    classes: list[str]
    model: dict[str, Any]  # an MMDetection model config
    view: View
    frame_size: list[int] | None = None  # width and height of a typical training frame

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        if not all(value.isfinite().all() for value in weights.values()):
            raise InputError(f"{folder}: training diverged. Lower optim_wrapper.optimizer.lr with --cfg-options")
        (folder / DESCRIPTION).unlink(missing_ok=True)  # so that it never describes other weights
        with atomic(folder / WEIGHTS) as temporary:
            temporary.write_bytes(safetensors.torch.save({k: v.contiguous().clone() for k, v in weights.items()}))
        write_json(folder / DESCRIPTION, {"version": VERSION, **asdict(self)}, indent=1)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        path = folder / DESCRIPTION
        if not path.is_file():
            raise InputError(f"{folder}: not a finished run: it has no {DESCRIPTION}. `mmhandfish fit` makes one")
        stored = read_json(path)
        try:
            if stored["version"] > VERSION:
                raise InputError(f"{path}: written by a newer mmhandfish (format {stored['version']}): upgrade")
            return cls(stored["classes"], stored["model"], View(**stored["view"]), stored["frame_size"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: not a run's description: {error!r}") from None
