"""The dataset converter: annotations in, a COCO file with boxes, outlines and quality scores out."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mmengine.registry import Registry

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.coco import COCO_VERSION
from mmhandfish.labelling.answers import Answers, UnreadableImage
from mmhandfish.labelling.outlines import coco_box, coco_fields
from mmhandfish.labelling.outlining import EFFORTS, Outliner
from mmhandfish.labelling.report import is_report, report_page, report_path, summary
from mmhandfish.labelling.reviewed import Coco, has_loose_edits, keep_reviewed, mark_sources, writing
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, read_json, write_json
from mmhandfish.utils.outputs import claim
from mmhandfish.utils.progress import say

DEFAULT_MODEL = "facebook/sam2.1-hiera-tiny"
METHOD = 3  # raise it when the choice of outline changes, so that finished files are made again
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
        effort: "thorough" looks at each point at every zoom, and "fast" at the two or so that suit its class.
            "auto" looks at every other zoom, and is fast for the common classes of a large file.
        device: "cpu", "mps", "cuda" or "cuda:N". By default a GPU, if there is one.
    """

    def __init__(self, model: str | Path = DEFAULT_MODEL, effort: str = "auto", device: str | None = None) -> None:
        if effort not in EFFORTS:
            raise InputError(f"effort must be one of {', '.join(EFFORTS)}, not {effort!r}")
        self.model, self.effort, self.device = str(model), effort, device

    def expected_seconds(self, annotations: Annotations, out: str | Path | None = None) -> float:
        """About how long `convert` would take here with the default model, less the work already done for `out`."""
        from mmhandfish.labelling.backends import seconds_per_view

        views = self._outliner(annotations, Path(out or os.devnull)).expected_views()
        return views and views * seconds_per_view(self.device)

    def outline(self, annotations: Annotations) -> Coco:
        """The COCO content that `convert` would write. No file is kept."""
        with TemporaryDirectory() as folder:
            outliner = self._outliner(annotations, Path(folder, "outlines"))
            return _outlined(self._unconverted(annotations, outliner.answers, anonymous=False), annotations, outliner)

    def convert(
        self, annotations: Annotations, out: str | Path, *, overwrite: bool = False, anonymous: bool = False
    ) -> Coco:
        """Write and return the COCO file, with a picture report beside it.

        Work already done for `out` is reused, and its review is kept. Rows that could not be used are listed in
        `info["skipped"]`.

        Args:
            overwrite: Replace files that are not an earlier conversion.
            anonymous: Name none of the user's folders in the output. `review` then needs `--images`.
        """
        out, report = Path(out), report_path(Path(out))
        outliner = self._outliner(annotations, out)
        if not annotations.skipped.empty:
            annotations.require_rows()
        with claim(
            out.parent,
            [out.name, report.name],
            kind="conversion",
            inputs=[annotations.source, annotations.images, self.model],
            overwrite=overwrite,
            recognise=_is_replaceable,
            editable=[out.name],
        ) as outputs:
            coco, earlier = self._unconverted(annotations, outliner.answers, anonymous), _read_conversion(out)
            current = earlier and earlier["info"]["conversion"] == coco["info"]["conversion"]
            if earlier and current and not has_loose_edits(earlier) and is_report(report):
                return earlier
            coco = _outlined(coco, annotations, outliner)
            page = report_page(_with_review(coco, out), outliner.answers.images)
            with writing(out):  # a review may go on until this moment
                coco = _with_review(coco, out, tell=True)
                with outputs.write(out.name) as draft:
                    write_json(draft, coco)
                    outputs.write_text(report.name, page)
        say(f"{out}: {summary(coco)}. Pictures, worst first: {report}")
        return coco

    def _outliner(self, annotations: Annotations, out: Path) -> Outliner:
        if annotations.images is None:
            raise InputError(f"{annotations.source}: converting needs the folder of images; give --images")
        answers = Answers(self.model, self.device, Path(annotations.images), cache_path(out))
        return Outliner(annotations, answers, self.effort)

    def _unconverted(self, annotations: Annotations, answers: Answers, anonymous: bool) -> Coco:
        """The COCO file without new outlines. `info["conversion"]` is a fingerprint of all that they depend on."""
        coco = annotations.to_coco()
        pictures = {}
        for name in annotations.rows["image"].unique():
            with suppress(UnreadableImage):
                pictures[name] = answers.picture(name)
        mark_sources(coco, pictures)
        info = coco["info"]
        info |= {"skipped": annotations.skipped[["row", "reason"]].to_dict("records"), "model": self.model}
        info["images"] = str(answers.images.resolve())  # for the review page
        if anonymous:
            del info["images"]
            if Path(self.model).exists():
                del info["model"]
        info["conversion"] = fingerprint([METHOD, coco, answers.settings, self.effort])
        return coco


def _read_conversion(path: Path) -> Coco | None:
    """The conversion at `path`; None if something else or nothing is there."""
    try:
        coco = read_json(path) if path.is_file() else {}
    except InputError:
        return None
    match coco:
        case {"info": {"mmhandfish_format": int(version)}} if version > COCO_VERSION:
            raise InputError(f"{path}: written by a newer mmhandfish; upgrade, or give --out another name")
        case {"info": {"conversion": _}, "images": [*_], "annotations": [*_], "categories": [*_]}:
            return dict(coco)
    return None


def _is_replaceable(path: Path) -> bool:
    """Whether it is a conversion's report, or a conversion all of whose edits a new one would keep."""
    coco = _read_conversion(path)
    return not has_loose_edits(coco) if coco else is_report(path)


def _with_review(coco: Coco, out: Path, tell: bool = False) -> Coco:
    """A copy of `coco` with the review of the conversion that is at `out` now."""
    earlier = _read_conversion(out)
    if earlier is None:
        return coco
    merged = coco | {key: [dict(entry) for entry in coco[key]] for key in ("images", "annotations", "categories")}
    count = keep_reviewed(earlier, merged)
    if count and tell:
        say(f"{out}: {count} reviewed annotations have lost their row or picture. They are set aside until it is back.")
    return merged


def _outlined(coco: Coco, annotations: Annotations, outliner: Outliner) -> Coco:
    """`coco`, with the outliner's results put in."""
    for record in coco["annotations"]:
        quality = record.get("quality")  # an outline that we made earlier is no better for being read back
        record["quality"] = quality if isinstance(quality, int | float) and 0 <= quality <= 1 else 1.0
    for task, choice in outliner.choices():
        record = coco["annotations"][task.row]
        fields: dict[str, Any] = coco_fields(choice.outline, *task.size) | {"quality": round(choice.quality, 3)}
        if task.is_box:
            del fields["bbox"]
        else:
            fields["box_from_point"] = True
        if boxes := [[*coco_box(one.box, *task.size), round(one.weight, 3)] for one in choice.alternatives]:
            fields |= {"bbox": boxes[0][:4], "alternatives": boxes}
        record |= fields
    _skip_images(coco, annotations, outliner)
    return coco


def _skip_images(coco: Coco, annotations: Annotations, outliner: Outliner) -> None:
    """Take damaged images out, since an image left without its annotations would read as empty seafloor."""
    unreadable = outliner.unreadable
    lost = annotations.rows[annotations.rows["image"].isin(list(unreadable))]
    if len(lost) and len(lost) == len(annotations.rows):
        raise InputError(f"{annotations.source}: no image could be read: {next(iter(unreadable.values()))}")
    for name, rows in lost.groupby("image")["row"]:
        say(f"{annotations.source}: skipped row {', '.join(map(str, rows))}: {unreadable[name]}")
        reason = unreadable[name].replace(f"{outliner.answers.images}{os.sep}", "")
        coco["info"]["skipped"] += [{"row": row, "reason": reason} for row in rows]
    coco["images"] = [image for image in coco["images"] if image["file_name"] not in unreadable]
    kept = {image["id"] for image in coco["images"]}
    coco["annotations"] = [record for record in coco["annotations"] if record["image_id"] in kept]
