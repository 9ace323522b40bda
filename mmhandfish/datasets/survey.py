"""The dataset, and the transform that loads its samples."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets import BaseDetDataset
from mmdet.datasets.transforms import PackDetInputs
from mmdet.registry import DATASETS, TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes
from pycocotools import mask as rle

from mmhandfish.annotations import BOX, Annotations, load_annotations
from mmhandfish.datasets.instances import polygon_masks
from mmhandfish.datasets.trusted_points import trust_points
from mmhandfish.detections.view import FrameView
from mmhandfish.runs.samples import AS_SEEN
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import stamp
from mmhandfish.utils.images import read_image
from mmhandfish.utils.names import locate

CACHED_PIXELS = 300_000_000  # 0.9 GB of decoded frames per process


def load_complete(path: Path, images: Path, **options: Any) -> Annotations:
    """Annotations whose images are all there."""
    annotations = load_annotations(path, images, **options)
    if missing := annotations.missing:
        more = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
        raise InputError(f"{path}: image {missing[0]}{more} not found under {images}")
    return annotations


@DATASETS.register_module()
class SurveyDataset(BaseDetDataset):
    """Boxes and outlines in any format that `load_annotations` reads, checked against the image files.

    Classes are matched by name. Without `metainfo=dict(classes=...)` they are the file's. Empty images are kept,
    unless `filter_cfg=dict(filter_empty_gt=True)`. A sample's `finished` says whether all its animals are marked.

    Args:
        trust_points: Replace doubtful boxes that were made from points by squares around those points.
    """

    def __init__(self, *args: Any, trust_points: bool = False, **kwargs: Any) -> None:
        self.trust_points = trust_points
        # Serialising collects the garbage of the whole process, which takes longer than the rest.
        super().__init__(*args, **{"serialize_data": False, **kwargs})

    def get_data_info(self, idx: int) -> dict:
        """A frame's record. Its `instances` are not copied, as loading only reads them."""
        if self.serialize_data:
            return super().get_data_info(idx)
        self.full_init()
        return self.data_list[idx] | {"sample_idx": idx}

    def load_data_list(self) -> list[dict]:
        if not self.ann_file:
            raise InputError("a dataset has no `ann_file`: with base_file=None, nothing can use the base classes")
        path, images = Path(self.ann_file), Path(self.data_prefix["img"])
        annotations = load_complete(path, images)
        classes = self._metainfo["classes"] = tuple(self._metainfo.get("classes") or annotations.classes)
        unknown = [name for name in classes if name not in annotations.classes]
        if unknown and (not self.test_mode or len(unknown) == len(classes)):
            raise InputError(f"{path}: no class {unknown[0]!r}; it has {', '.join(annotations.classes) or 'none'}")
        rows = trust_points(annotations) if self.trust_points else annotations.rows
        rows = rows[rows["label"].isin(classes)]
        if annotations.frames.empty or (rows.empty and not self.test_mode):
            raise InputError(f"{path}: no usable annotations")
        if (bare := rows["row"][rows["x1"].isna()]).size:
            raise InputError(f"{path}: row {bare.iloc[0]} is a point without a box: run `mmhandfish convert` first")

        table = annotations.frames[["width", "height", "altitude", "finished"]].astype({"width": int, "height": int})
        table[AS_SEEN] = bool(annotations.info.get(AS_SEEN))
        frames = {
            name: {"img_path": str(images / name), "img_id": number, "instances": [], **frame}
            for number, (name, frame) in enumerate(table.fillna(0).to_dict("index").items())
        }
        for row in rows.to_dict("records"):
            extra = row["extra"] or {}
            instance = {
                "bbox": [row[name] for name in BOX],
                "bbox_label": classes.index(row["label"]),
                "ignore_flag": extra.get("iscrowd", 0),
                "quality": extra.get("quality", 1.0),
            }
            if row["outline"]:
                instance["mask"] = _polygons(row["outline"])
            frames[row["image"]]["instances"].append(instance)
        return list(frames.values())

    def get_cat_ids(self, idx: int) -> list[int]:
        """The labels in a frame, by which `ClassBalancedDataset` repeats it."""
        return [animal["bbox_label"] for animal in self.get_data_info(idx)["instances"]]

    def filter_data(self) -> list[dict]:
        only_occupied = (self.filter_cfg or {}).get("filter_empty_gt")
        return [frame for frame in self.data_list if frame["instances"] or not only_occupied]


def _polygons(segmentation: Any) -> list[list[float]]:
    if isinstance(segmentation, dict):
        if isinstance(segmentation["counts"], list):
            segmentation = rle.frPyObjects(segmentation, *segmentation["size"])
        contours, _ = cv2.findContours(rle.decode(segmentation), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        segmentation = [(contour.ravel() + 0.5).tolist() for contour in contours]
    return [polygon for polygon in segmentation if len(polygon) >= 6]


@lru_cache(maxsize=1)
def _frame_cache(view: FrameView) -> Any:
    """Decoding costs more than the rest of a crop's pipeline, and a few-shot set is small enough to keep."""

    @lru_cache(maxsize=CACHED_PIXELS // (view.short_side or 3000) ** 2 * 2 // 3)
    def load(path: Path, altitude: float | None, _stamp: tuple[int, int]) -> np.ndarray:
        image = view.read(path, altitude)
        image.flags.writeable = False
        return image

    return load


@TRANSFORMS.register_module()
class LoadSurveySample(BaseTransform):
    """Load a frame as `FrameView(**view)` shows it, with its boxes and outlines at that scale.

    Required keys: img_path, width, height, instances. Optional: altitude, and as_seen for a run's own samples.

    Added keys: img, img_shape, ori_shape, scale_factor, gt_bboxes, gt_bboxes_labels, gt_ignore_flags, gt_quality,
    and gt_masks (polygons; none for an instance that has only a box).

    Args:
        cache: Keep decoded frames in memory, read-only, for a next transform that copies what it needs.
    """

    def __init__(self, view: dict, cache: bool = False) -> None:
        self.view, self.cache = FrameView(**view), cache

    def transform(self, results: dict) -> dict:
        path, altitude = Path(results["img_path"]), results.get("altitude")
        if results.get(AS_SEEN):
            image = read_image(path)
        elif self.cache:
            image = _frame_cache(self.view)(path, altitude, stamp(locate(path)[0]))
        else:
            image = self.view.read(path, altitude)
        height, width = image.shape[:2]
        scale = np.array([width / results["width"], height / results["height"]])
        instances = results["instances"]
        boxes = np.array([i["bbox"] for i in instances]).reshape(-1, 4) * np.tile(scale, 2)
        outlines = [[(np.reshape(p, (-1, 2)) * scale).ravel() for p in i.get("mask", [])] for i in instances]
        return results | {
            "img": image,
            "img_shape": (height, width),
            "ori_shape": (results["height"], results["width"]),
            "scale_factor": tuple(scale.tolist()),
            "gt_bboxes": HorizontalBoxes(boxes.astype(np.float32)),
            "gt_bboxes_labels": np.array([i["bbox_label"] for i in instances], np.int64),
            "gt_ignore_flags": np.array([i["ignore_flag"] for i in instances], bool),
            "gt_quality": np.array([i.get("quality", 1.0) for i in instances], np.float32),
            "gt_masks": polygon_masks(outlines, height, width),
        }


@TRANSFORMS.register_module()
class PackSurveyInputs(PackDetInputs):
    """`PackDetInputs`, which also gives each of the `gt_instances` its `quality`, and the sample its `finished`."""

    mapping_table = PackDetInputs.mapping_table | {"gt_quality": "quality"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.meta_keys: tuple[str, ...] = (*self.meta_keys, "finished")
