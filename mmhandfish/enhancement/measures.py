"""Five measures of image quality that need no reference image."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pypiqe import piqe

from mmhandfish import __version__
from mmhandfish.enhancement import check_method, enhance
from mmhandfish.enhancement.naturalness import Pristine, brisque, fit_pristine, niqe
from mmhandfish.enhancement.underwater import uciqe, uiqm
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import as_text, fingerprint, stamp
from mmhandfish.utils.images import EVERY, list_frames, read_image
from mmhandfish.utils.journal import append_line, read_lines
from mmhandfish.utils.names import locate
from mmhandfish.utils.outputs import claim, starts_with
from mmhandfish.utils.parallel import worker_count
from mmhandfish.utils.progress import progress, say
from mmhandfish.utils.sensor import bayer_pattern, demosaicing

RAW = "raw"
HEADER = b"image,method,brisque,niqe,piqe,uiqm,uciqe\n"


def measure(image: np.ndarray, pristine: Pristine | None = None) -> dict[str, float]:
    """The scores of a (height, width, 3) uint8 BGR image. Lower is better for the first three."""
    with np.errstate(invalid="ignore", divide="ignore"):  # PIQE divides by a black image's maximum, then gives 100
        scores = {"brisque": brisque(image), "niqe": niqe(image, pristine), "piqe": float(piqe(image)[0])}
    return scores | {"uiqm": uiqm(image), "uciqe": uciqe(image)}


def measure_folder(
    images: str | Path,
    out: str | Path | None = None,
    *,
    methods: Sequence[str] = (RAW,),
    pristine: str | Path | None = None,
    every: float = EVERY,
    workers: int | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """A row for each frame and method ("raw", "rd" or "fusion"): `image`, `method`, then the scores.

    `pristine` is a folder of good images for NIQE to compare with. Unreadable frames are named and left out.
    The table is also written to the CSV file `out`, and a job that has one resumes.
    """
    methods = list(dict.fromkeys(RAW if method.lower() == RAW else check_method(method) for method in methods))
    if out is None:
        return _measure_frames(Path(images), methods, pristine, every, workers, journal=None)
    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the table's name must end in .csv")
    journal = out.with_name(f".{out.name}.journal")
    with claim(
        out.parent, [out.name], kind="image quality", overwrite=overwrite, recognise=starts_with(HEADER)
    ) as outputs:
        table = _measure_frames(Path(images), methods, pristine, every, workers, journal)
        outputs.write_text(out.name, as_csv(table))
        journal.unlink()
    return table


def as_csv(table: pd.DataFrame) -> str:
    """The table of `measure_folder` as the text of a CSV file."""
    return table.assign(image=table["image"].map(as_text)).to_csv(index=False, float_format="%.4f", lineterminator="\n")


def _frames(folder: Path, every: float) -> list[str]:
    if not (names := list_frames(folder, every)):
        raise InputError(f"{folder}: no images in this folder")
    return names


def _measure_frames(
    images: Path,
    methods: list[str],
    pristine: str | Path | None,
    every: float,
    workers: int | None,
    journal: Path | None,
) -> pd.DataFrame:
    """The table, from `journal` for the frames that it holds. The others' rows are added to it."""
    names, bayer = _frames(images, every), bayer_pattern()
    model = None
    if pristine:
        model = fit_pristine(read_image(Path(pristine, name)) for name in _frames(Path(pristine), every))
    job = fingerprint([__version__, images.resolve(), methods, bayer, model and model.mean.tolist()])
    keys = {name: fingerprint([job, name, stamp(locate(images / name)[0])]) for name in names}
    known = {key: rows for _, _, line in read_lines(journal) for key, rows in line.items()} if journal else {}
    left = [name for name in names if keys[name] not in known]
    pool = Parallel(min(worker_count(workers), len(names)), return_as="generator")
    results = pool(delayed(_measure_frame)(images, name, methods, model, bayer) for name in left)
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # joblib's, about work that an error cancels
        closing(results),
        progress("Measuring", len(names), len(names) - len(left)) as advance,
    ):
        for name, result in zip(left, results, strict=True):
            if isinstance(result, InputError):
                say(f"Left out {result}")
            else:
                known[keys[name]] = result
                if journal:
                    append_line(journal, {keys[name]: result})
            advance()
    if not (rows := [row for key in keys.values() for row in known.get(key, [])]):
        raise InputError(f"{images}: none of the images could be read")
    return pd.DataFrame(rows)


def _measure_frame(
    images: Path, name: str, methods: list[str], model: Pristine | None, bayer: str | None
) -> list[dict] | InputError:
    """A frame's rows, or why it cannot be read. This runs in a process that may be older than the job."""
    try:
        with demosaicing(bayer):
            image = read_image(images / name)
    except InputError as error:
        return error
    return [
        {"image": name, "method": method, **measure(image if method == RAW else enhance(image, method), model)}
        for method in methods
    ]
