"""Score a checkpoint on a config's test set, as a scan would see that set."""

import copy
import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import DATASETS
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.evaluator import BaseMetric
from mmengine.runner import CheckpointLoader
from mmengine.structures import InstanceData

from mmhandfish.detections.view import FrameView
from mmhandfish.engine.processes import prepared
from mmhandfish.engine.survey_runner import SurveyRunner
from mmhandfish.runs.checkpoints import load_weights
from mmhandfish.runs.description import Run, classes_of
from mmhandfish.runtimes.network import Network
from mmhandfish.runtimes.tiles import detect_tiled
from mmhandfish.utils.config import set_everywhere
from mmhandfish.utils.drawing import MAGENTA, draw_boxes
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image, write_image
from mmhandfish.utils.outputs import claim

SHOWN_FROM = 0.3  # the score, as in MMDetection


class _Predictions(BaseMetric):
    """Gathers every process's samples in the first one, in the form of MMDetection's `DumpDetResults`."""

    default_prefix = ""

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            found = {name: values.cpu() for name, values in sample["pred_instances"].items()}
            kept = {key: value for key, value in sample.items() if not key.startswith(("gt_", "ignored_"))}
            self.results.append(kept | {"pred_instances": found})

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        self.gathered = list(results)
        return {}


def test(
    cfg: Config,
    checkpoint: str | Path,
    *,
    device: str | None = None,
    out: str | Path | None = None,
    show_dir: str | Path | None = None,
    show_seconds: float | None = None,
    tta: bool = False,
    overwrite: bool = False,
) -> dict[str, float | None]:
    """The config's metrics for a training checkpoint or a run's `model.safetensors`. Classes are matched by name.

    Args:
        out: A pickle file for the predictions, which MMDetection's analysis tools read.
        show_dir: A folder for each frame with its boxes. A relative path starts at the work folder.
        show_seconds: Show each of those pictures in a window for so long.
        tta: Merge the predictions with those in the mirror image.
        overwrite: Replace an `out` or `show_dir` that a test did not make.
    """
    cfg, inputs = copy.deepcopy(cfg), [checkpoint, cfg.get("images")]
    if out and Path(out).suffix not in (".pkl", ".pickle"):
        raise InputError(f"{out}: --out is a pickle file, so its name ends in .pkl")
    with prepared(cfg, device) as chosen, ExitStack() as held:
        file = Path(out) if out and is_main_process() else None
        folder = Path(cfg.work_dir, show_dir) if show_dir and is_main_process() else None
        outputs = {
            path: held.enter_context(claim(path.parent, [path.name], kind="test", inputs=inputs, overwrite=overwrite))
            for path in filter(None, (file, folder))
        }
        runner, classes = _runner(cfg, str(checkpoint), chosen, tta)
        predictions = _Predictions()
        if out or show_dir or show_seconds is not None:
            runner.test_evaluator.metrics.append(predictions)
        metrics = runner.test()
        runner.close()
        if file:
            with outputs[file].write(file.name) as temporary:
                temporary.write_bytes(pickle.dumps(predictions.gathered))
        if folder or (show_seconds is not None and is_main_process()):
            for number, sample in enumerate(predictions.gathered, 1):
                picture = _drawn(sample, classes)
                if folder:
                    name = f"{number:04}_{Path(sample['img_path']).stem}.jpg"
                    write_image(outputs[folder].subfolder(folder.name) / name, picture)
                if show_seconds is not None:
                    runner.visualizer.show(picture[..., ::-1], wait_time=show_seconds)
    return metrics


def _runner(cfg: Config, checkpoint: str, device: torch.device, tta: bool) -> tuple[SurveyRunner, list[str]]:
    """A runner whose model has the checkpoint's weights, and the model's classes."""
    stored = CheckpointLoader.load_checkpoint(checkpoint, map_location="cpu")
    weights = stored.get("state_dict", stored)
    if classes := classes_of(stored, Path(checkpoint)):
        cfg.test_dataloader.dataset.metainfo = {"classes": classes}
    classes = classes or list(DATASETS.build(cfg.test_dataloader.dataset).metainfo["classes"])
    set_everywhere(cfg.model, "num_classes", len(classes))
    run = Run.from_config(cfg, classes)
    cfg.load_from, cfg.resume, cfg.custom_hooks = None, False, None
    if tta:
        _add_mirror_images(cfg)
    runner = SurveyRunner.from_cfg(cfg)
    model = detector = runner.model
    while hasattr(detector, "module"):
        detector = detector.module
    load_weights(detector, weights, checkpoint)

    @cache
    def network() -> Network:
        built = Network(run, weights, Path(checkpoint))
        built.model.to(device)
        return built

    if not run.pipeline and not tta:
        model.test_step = partial(_tiled_step, model.test_step, network, run.view)
    return runner, classes


def _add_mirror_images(cfg: Config) -> None:
    """MMDetection's test-time augmentation, with its defaults unless the config has `tta_model` or `tta_pipeline`."""
    merge = {"nms": {"type": "nms", "iou_threshold": 0.5}, "max_per_img": 100}
    cfg.model = {**cfg.get("tta_model", {"type": "DetTTAModel", "tta_cfg": merge}), "module": cfg.model}
    *steps, pack = cfg.test_dataloader.dataset.pipeline
    keys = [*pack.get("meta_keys", ["img_id", "img_path", "ori_shape", "img_shape", "scale_factor"])]
    flips = [{"type": "RandomFlip", "prob": chance} for chance in (0.0, 1.0)]
    both = {"type": "TestTimeAug", "transforms": [flips, [{**pack, "meta_keys": [*keys, "flip", "flip_direction"]}]]}
    cfg.test_dataloader.dataset.pipeline = cfg.get("tta_pipeline", [*steps, both])


def _tiled_step(whole_step: Callable, network: Callable[[], Network], view: FrameView, batch: dict) -> Any:
    """`test_step`, in which a frame that is larger than a tile is cut and merged as in a scan."""
    pictures = [inputs.permute(1, 2, 0).numpy() for inputs in batch["inputs"]]
    if all(len(view.tiles(*picture.shape[1::-1])) == 1 for picture in pictures):
        return whole_step(batch)
    samples = batch["data_samples"]
    for sample, picture, found in zip(samples, pictures, detect_tiled(network(), pictures, view), strict=True):
        boxes, scores, labels = map(torch.from_numpy, found.rescaled(picture, sample.ori_shape[::-1]))
        sample.pred_instances = InstanceData(bboxes=boxes.float(), scores=scores, labels=labels)
    return samples


def _drawn(sample: dict, classes: Sequence[str]) -> np.ndarray:
    """The frame with its annotations in magenta and its detections in yellow."""
    truth = np.reshape([animal["bbox"] for animal in sample.get("instances", ())], (-1, 4))
    boxes, scores, labels = (sample["pred_instances"][key].numpy() for key in ("bboxes", "scores", "labels"))
    shown = np.flatnonzero(scores >= SHOWN_FROM)
    captions = [f"{classes[labels[index]]} {scores[index]:.2f}" for index in shown]
    return draw_boxes(draw_boxes(read_image(sample["img_path"]), truth, colour=MAGENTA), boxes[shown], captions)
