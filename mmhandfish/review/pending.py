"""What `labelling` is to provide."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from mmhandfish.labelling.outlines import Outline, box_ious
from mmhandfish.labelling.views import View, Window


def writing(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))


def outline_click(backend: Any, image: np.ndarray, point: Sequence[float], side: float | None) -> list[Outline]:
    sides = [max(image.shape) / 2**level for level in range(4)]
    views = [View(backend, image, Window.around(point, side, *image.shape[1::-1])) for side in sides]
    distinct: list[Outline] = []
    for outline in sorted((found for view in views for found in view.prompt([point])), key=lambda found: -found.score):
        if not outline.spills and all(box_ious(outline.box, other.box) < 0.85 for other in distinct):
            distinct.append(outline)
    return distinct
