"""Five measures of image quality that need no reference image."""

import json
import os
import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pypiqe import piqe

from mmhandfish import __version__
from mmhandfish.enhancement import check_method, enhance
from mmhandfish.enhancement.folders import find_images
from mmhandfish.enhancement.naturalness import Pristine, brisque, fit_pristine, niqe
from mmhandfish.enhancement.underwater import uciqe, uiqm
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import explained_full_disk, fingerprint
from mmhandfish.utils.images import read_image
from mmhandfish.utils.parallel import worker_count
from mmhandfish.utils.progress import progress, say

RAW = "raw"


def measure(image: np.ndarray, pristine: Pristine | None = None) -> dict[str, float]:
    """The scores of a (height, width, 3) uint8 BGR image. Lower is better for the first three."""
    with np.errstate(invalid="ignore", divide="ignore"):  # PIQE divides by a black image's maximum, then gives 100
        scores = {"brisque": brisque(image), "niqe": niqe(image, pristine), "piqe": float(piqe(image)[0])}
    return scores | {"uiqm": uiqm(image), "uciqe": uciqe(image)}


def measure_folder(
    images: Path,
    methods: Sequence[str] = (RAW,),
    pristine: Path | None = None,
    workers: int | None = None,
    journal: Path | None = None,
) -> pd.DataFrame:
    """One row for each image and method ("raw", "rd" or "fusion"): `image`, `method`, then the scores.

    `pristine` is a folder of good images for NIQE to compare with. Unreadable images are named and left out.
    Scores are appended to the file `journal`, so that a later call need not repeat them.
    """
    methods = list(dict.fromkeys(RAW if method.lower() == RAW else check_method(method) for method in methods))
    names = find_images(images)
    model = fit_pristine(read_image(pristine / name) for name in find_images(pristine)) if pristine else None
    job = fingerprint([__version__, methods, model and model.mean.tolist()])
    keys = {name: fingerprint([job, name, _stamp(images / name)]) for name in names}
    known = _read_journal(journal) if journal else {}
    left = [name for name in names if keys[name] not in known]
    pool = Parallel(min(worker_count(workers), len(names)), return_as="generator")
    results = pool(delayed(_measure_file)(images, name, methods, model) for name in left)
    with (
        warnings.catch_warnings(action="ignore"),  # joblib's, about the work that an error cancels
        closing(results),
        explained_full_disk(journal or images),
        open(journal or os.devnull, "a") as log,
        progress("Measuring", len(names), len(names) - len(left)) as advance,
    ):
        for name, result in zip(left, results, strict=True):
            if isinstance(result, InputError):
                say(f"Left out {result}")
            else:
                known[keys[name]] = result
                print("\n" + json.dumps({keys[name]: result}), end="", file=log, flush=True)
            advance()
    if not (rows := [row for key in keys.values() for row in known.get(key, [])]):
        raise InputError(f"{images}: none of the images could be read")
    return pd.DataFrame(rows)


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def _read_journal(path: Path) -> dict[str, list[dict]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    known: dict[str, list[dict]] = {}
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):  # the line that an interruption cut short
            known |= json.loads(line)
    return known


def _measure_file(images: Path, name: str, methods: list[str], model: Pristine | None) -> list[dict] | InputError:
    try:
        image = read_image(images / name)
    except InputError as error:
        return error
    return [
        {"image": name, "method": method, **measure(image if method == RAW else enhance(image, method), model)}
        for method in methods
    ]
