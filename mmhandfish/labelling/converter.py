"""The dataset converter: annotations in, a COCO file with boxes, outlines and quality scores out."""

from pathlib import Path
from typing import Any

from mmengine.registry import Registry

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.model import COCO_VERSION
from mmhandfish.labelling.candidates import Candidates, stamp
from mmhandfish.labelling.outlines import coco_fields
from mmhandfish.labelling.outlining import EFFORTS, Outliner
from mmhandfish.labelling.report import report_path, summary, write_report
from mmhandfish.labelling.reviewed import Coco, keep_reviewed
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, read_json, write_json
from mmhandfish.utils.progress import say

DEFAULT_MODEL = "facebook/sam2.1-hiera-tiny"
SECOND_OPINION = "facebook/sam2.1-hiera-small"  # for the default model: no better alone, but wrong in other places
METHOD = 2  # raise it when the choice of outline changes, so that finished files are made again
DATASET_CONVERTERS = Registry("dataset converter", scope="mmhandfish")


def cache_path(out: Path) -> Path:
    """The folder of the model's answers for an output file. Deleting it loses nothing but time."""
    return out.with_name(f".{out.name}.candidates")


@DATASET_CONVERTERS.register_module()
class SAMPointToBox:
    """Give each point a box, an outline and a quality score, with Segment Anything.

    The user's outlines are kept. The user's boxes are kept too, and get an outline.

    Args:
        model: A Hugging Face name or folder of SAM or SAM 2, or an official ViT-B, L or H `.pth` file.
            Only the default is joined by a second model.
        effort: "thorough" looks at each point at every zoom, and "fast" at the two or so that suit its class.
            "auto" is thorough for a small file, and for the rare classes of a large one.
    """

    def __init__(self, model: str = DEFAULT_MODEL, effort: str = "auto") -> None:
        if effort not in EFFORTS:
            raise InputError(f"effort must be one of {', '.join(EFFORTS)}, not {effort!r}")
        self.model, self.effort = str(model), effort

    def convert(self, annotations: Annotations, out: Path) -> Coco:
        """Write and return the COCO file, with a picture report beside it.

        Work already done for `out` is reused, and its annotations marked `"reviewed": true` are kept.
        Rows that could not be used are listed in `info["skipped"]`.
        """
        images = annotations.images
        if images is None:
            raise InputError(f"{annotations.source}: converting needs the folder of images; give --images")
        if out.resolve() == annotations.source.resolve():
            raise InputError(f"{out}: the output would replace the input; give --out another name")
        if not annotations.skipped.empty:
            annotations.require_rows()
        earlier, coco = _read_earlier(out), annotations.to_coco()
        coco["info"]["skipped"] = annotations.skipped[["row", "reason"]].to_dict("records")
        candidates = Candidates(self.model, images, cache_path(out))
        stamps = [stamp(images / name) for name in annotations.rows["image"].unique()]
        coco["info"]["conversion"] = fingerprint([METHOD, coco, stamps, candidates.settings, self.effort])
        if earlier.get("info", {}).get("conversion") == coco["info"]["conversion"]:
            return earlier
        coco["info"] |= {"images": str(images.resolve()), "model": self.model}  # for the review page

        second = Candidates(SECOND_OPINION, images, cache_path(out) / "second") if self.model == DEFAULT_MODEL else None
        outliner = Outliner(annotations, candidates, second, self.effort)
        _add_outlines(coco, outliner)
        _skip_images(coco, annotations, outliner.unreadable)
        keep_reviewed(_read_earlier(out), coco)  # read again: a review may have gone on meanwhile
        write_report(coco, images, report_path(out))
        write_json(out, coco)
        say(f"{out}: {summary(coco)}. Pictures, worst first: {report_path(out)}")
        return coco


def _read_earlier(out: Path) -> Coco:
    earlier: Any = read_json(out) if out.exists() and out.stat().st_size else {}
    if not isinstance(earlier, dict) or not isinstance(earlier.get("info", {}), dict):
        raise InputError(f"{out}: exists and is not a conversion; give --out another name")
    if earlier.get("info", {}).get("mmhandfish_format", 0) > COCO_VERSION:
        raise InputError(f"{out}: written by a newer mmhandfish; upgrade, or give --out another name")
    return earlier


def _add_outlines(coco: Coco, outliner: Outliner) -> None:
    sizes = {image["id"]: (image["width"], image["height"]) for image in coco["images"] if "width" in image}
    for record in coco["annotations"]:
        quality = record.get("quality")  # an outline that we made earlier is no better for being read back
        record["quality"] = quality if isinstance(quality, int | float) and 0 <= quality <= 1 else 1.0
    for index, outline, quality in outliner.outlines():
        record = coco["annotations"][index]
        own_box = {"bbox": record["bbox"]} if any(record["bbox"][2:]) else {"box_from_point": True}
        record |= coco_fields(outline, *sizes[record["image_id"]]) | own_box | {"quality": round(float(quality), 3)}


def _skip_images(coco: Coco, annotations: Annotations, unreadable: dict[str, str]) -> None:
    """Take damaged images out, since an image left without its annotations would read as empty seafloor."""
    lost = annotations.rows[annotations.rows["image"].isin(list(unreadable))]
    if len(lost) and len(lost) == len(annotations.rows):
        raise InputError(f"{annotations.source}: no image could be read: {next(iter(unreadable.values()))}")
    for name, rows in lost.groupby("image")["row"]:
        say(f"{annotations.source}: skipped row {', '.join(map(str, rows))}: {unreadable[name]}")
        coco["info"]["skipped"] += [{"row": row, "reason": unreadable[name]} for row in rows]
    coco["images"] = [image for image in coco["images"] if image["file_name"] not in unreadable]
    kept = {image["id"] for image in coco["images"]}
    coco["annotations"] = [record for record in coco["annotations"] if record["image_id"] in kept]
