"""Five measures of image quality that need no reference image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pypiqe import piqe

from mmhandfish.enhancement import check_method, enhance
from mmhandfish.enhancement.folders import find_images, worker_count
from mmhandfish.enhancement.naturalness import Pristine, brisque, fit_pristine, niqe
from mmhandfish.enhancement.underwater import uciqe, uiqm
from mmhandfish.errors import InputError
from mmhandfish.images import read_image
from mmhandfish.progress import progress, say

RAW = "raw"


def measure(image: np.ndarray, pristine: Pristine | None = None) -> dict[str, float]:
    """The scores of a (height, width, 3) uint8 BGR image. Lower is better for the first three."""
    with np.errstate(invalid="ignore", divide="ignore"):  # PIQE divides by a black image's maximum, then gives 100
        scores = {"brisque": brisque(image), "niqe": niqe(image, pristine), "piqe": float(piqe(image)[0])}
    return scores | {"uiqm": uiqm(image), "uciqe": uciqe(image)}


def measure_folder(
    images: Path, methods: Sequence[str] = (RAW,), pristine: Path | None = None, workers: int | None = None
) -> pd.DataFrame:
    """One row for each image and method ("raw", "rd" or "fusion"): `image`, `method`, then the scores.

    `pristine` is a folder of good images for NIQE to compare with. Unreadable images are named and left out.
    """
    methods = list(dict.fromkeys(RAW if method.lower() == RAW else check_method(method) for method in methods))
    names = find_images(images)
    model = fit_pristine(read_image(pristine / name) for name in find_images(pristine)) if pristine else None
    rows = []
    pool = Parallel(worker_count(workers, len(names)), return_as="generator")
    with progress("Measuring", len(names)) as advance:
        for result in pool(delayed(_measure_file)(images, name, methods, model) for name in names):
            if isinstance(result, InputError):
                say(f"Skipped {result}")
            else:
                rows += result
            advance()
    if not rows:
        raise InputError(f"{images}: none of the images could be read")
    return pd.DataFrame(rows)


def _measure_file(images: Path, name: str, methods: list[str], model: Pristine | None) -> list[dict] | InputError:
    try:
        image = read_image(images / name)
    except InputError as error:
        return error
    return [
        {"image": name, "method": method, **measure(image if method == RAW else enhance(image, method), model)}
        for method in methods
    ]
