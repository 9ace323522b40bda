"""The folder that a split is written to."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mmhandfish.annotations import BOX, Annotations, load_annotations
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.outputs import Outputs, claim

MARK = ["image", "label", "x", "y", *BOX]


@contextmanager
def claim_split(out: Path | str, parts: Collection[str], whole: Annotations, overwrite: bool) -> Iterator[Outputs]:
    """Claim NAME.json for each of the `parts` of `whole`. Other parts may overlap these, and so must not stay."""
    names = [f"{name}.json" for name in parts]
    recognise = partial(_is_part_of, whole)
    with claim(out, names, kind="split", inputs=[whole.source], overwrite=overwrite, recognise=recognise) as outputs:
        for path in other_parts(outputs.folder, parts, whole):
            if not (overwrite and outputs.is_ours(path.name)):
                fix = "give --overwrite" if outputs.is_ours(path.name) else "remove it"
                raise InputError(f"{path}: may overlap this split's files; {fix}, or choose another --out")
        yield outputs


def other_parts(folder: Path, parts: Collection[str], whole: Annotations) -> list[Path]:
    """The files in `folder` that have the name of a part, other than `parts` and the source."""
    named = [path for path in sorted(folder.glob("*.json")) if re.fullmatch(r"test|train_\d+", path.stem)]
    return [path for path in named if path.stem not in parts and path.resolve() != whole.source.resolve()]


def _is_part_of(whole: Annotations, path: Path) -> bool:
    """Whether this is a COCO file of ours that holds nothing but frames and marks of `whole`."""
    try:
        part = load_annotations(path, format="coco")
    except InputError:
        return False
    marks, known = (set(each.rows[MARK].round(3).fillna(-1).itertuples(index=False)) for each in (part, whole))
    is_ours = "mmhandfish_format" in part.info and part.skipped.empty
    return is_ours and marks <= known and bool(part.frames.index.isin(whole.frames.index).all())
