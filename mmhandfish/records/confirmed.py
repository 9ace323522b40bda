"""The owner's own tables of a review, which are kept beside the scan. They hold exact positions."""

import json
import shutil
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX
from mmhandfish.records.export import Files, text
from mmhandfish.results.findings import Findings
from mmhandfish.results.folder import is_released, update_reports
from mmhandfish.results.scan import WHERE
from mmhandfish.results.writers import write_geojson, write_table
from mmhandfish.utils.files import as_text
from mmhandfish.utils.outputs import claim
from mmhandfish.utils.progress import say

ANIMALS, FRAMES = "confirmed.csv", "frames.csv"
COLUMNS = ["sighting", "label", "image", "x", "y", *BOX, "score", "origin", *WHERE]
COLUMNS += ["start", "end", "reviewer", "searched", "content"]
RELEASED = {  # how the files of release 0.1, which kept no ledger, begin
    ANIMALS: rb"(\xef\xbb\xbf)?sighting,label,image,x,y,x1,y1,x2,y2,score,origin,lat,lon\n",
    "confirmed.geojson": rb'\{"type": "FeatureCollection", "features": \[(\]|\{.{0,120}"properties": \{"sighting")',
    "confirmed.json": rb'\{"info": \{"mmhandfish_format": 1, "exhaustive": false\}',
}


def confirmed_files(findings: Findings) -> Files:
    animals = findings.animals.assign(searched=findings.animals["image"].isin(list(findings.searched)))[COLUMNS]
    return {
        ANIMALS: partial(write_table, table=animals),
        "confirmed.geojson": partial(write_geojson, parts=[animals]),
        "confirmed.json": text(json.dumps(findings.annotations().to_coco(), allow_nan=False)),
        FRAMES: partial(write_table, table=effort(findings).join(findings.frames[WHERE]).reset_index()),
    }


def effort(findings: Findings) -> pd.DataFrame:
    """For every frame, how far it was checked, and its `confirmed` and `unsure` animals if it was looked at."""
    frames = findings.frames
    checked = frames.index.isin(findings.marks["image"])
    review = np.select([frames["searched"], checked], ["searched in full", "some boxes checked"], "not looked at")
    counts = frames[["confirmed", "unsure"]].astype("Int64").where(frames["searched"] | checked, axis=0)
    return counts.assign(review=review)[["review", "confirmed", "unsure"]]


def write_confirmed(findings: Findings, overwrite: bool = False) -> list[Path]:
    """Write confirmed.csv, .geojson and .json, frames.csv and the reports beside the scan, and return their paths.

    An earlier export that is about other pictures, as after another dive was scanned into the folder, is never lost.
    """
    scan = findings.scan
    files = {scan.beside(name).name: write for name, write in confirmed_files(findings).items()}
    beginnings = {scan.beside(name).name: beginning for name, beginning in RELEASED.items()}
    folder, recognise = scan.source.parent, partial(is_released, beginnings=beginnings)
    with (
        claim(
            folder, list(files), kind="exports", inputs=[scan.source], overwrite=overwrite, recognise=recognise
        ) as outputs,
        ExitStack() as together,
    ):
        if outputs.is_ours(scan.beside(ANIMALS).name) and _has_other_pictures(scan.beside(ANIMALS), findings):
            if findings.marks.empty and not findings.searched:
                say(f"{scan.beside(ANIMALS)} is about pictures that are not in this scan, and is left as it is")
                return []
            _keep_copies([folder / name for name in files])
        for name, write in files.items():
            temporary = together.enter_context(outputs.write(name))
            temporary.touch(0o600)
            write(temporary)
    return [*(folder / name for name in files), *update_reports(findings, overwrite)]


def _has_other_pictures(path: Path, findings: Findings) -> bool:
    """Whether the table has an animal that is not confirmed now, in a picture that may not be in this scan."""
    if not path.exists():
        return False
    rows = pd.read_csv(path, dtype="str", encoding="utf-8-sig").reindex(columns=["image", "content"])
    in_scan = rows["content"].isin(findings.scan.frames["content"].dropna().tolist())
    # Without contents to compare, only a frame that is still confirmed is known to be the same.
    by_name = rows["content"].isna() & rows["image"].isin(findings.animals["image"].map(as_text))
    return not (in_scan | by_name).all()


def _keep_copies(paths: list[Path]) -> None:
    def copy_of(path: Path, number: int) -> Path:
        return path.with_suffix(f".earlier-{number}{path.suffix}")

    number = next(n for n in count(1) if not any(copy_of(path, n).exists() for path in paths))
    for path in filter(Path.exists, paths):
        shutil.copy2(path, copy_of(path, number))
    say(f"{paths[0]} has animals in pictures that are not in this scan. It is kept as {copy_of(paths[0], number).name}")
