"""Copy-paste samples per second from one loader worker, on 12-megapixel frames, against MMDetection's `CopyPaste`.

python tools/benchmarks/loader.py DATA
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
from mmdet.registry import DATASETS
from mmengine.registry import init_default_scope

from mmhandfish.cli import run
from mmhandfish.utils.config import CONFIGS, load_config
from mmhandfish.utils.files import write_json
from mmhandfish.utils.images import list_images, read_image, write_image

SIZE, OUTPUT, ANIMALS = (4112, 3008), (1367, 1000), 6


def generate(frames: Path, folder: Path) -> None:
    """Enlarged AUV frames, each with generated round outlines."""
    rng, names = np.random.default_rng(0), list_images(frames)
    circle = np.array([np.cos(angles := np.linspace(0, 6.2, 30)), np.sin(angles)]).T * 60
    annotations: list[dict] = []
    for number, name in enumerate(names):
        write_image(folder / f"{number}.jpg", cv2.resize(read_image(frames / name), SIZE))
        for centre in rng.uniform(100, 2900, (ANIMALS, 2)):
            shape = {"bbox": [*(centre - 60), 120, 120], "segmentation": [(centre + circle).ravel().tolist()]}
            annotations.append({"id": len(annotations), "image_id": number, "category_id": 1, "area": 11e3, **shape})
    images = [{"id": n, "file_name": f"{n}.jpg", "width": SIZE[0], "height": SIZE[1]} for n in range(len(names))]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "animal"}]}
    write_json(folder / "a.json", coco)


def main(data: Path, samples: int = 20) -> None:
    cv2.setNumThreads(0)  # as in a loader worker
    with TemporaryDirectory() as temporary:
        generate(data / "auv_frames", Path(temporary))
        file = f"{temporary}/a.json"
        options = {"images": temporary, "base_file": file, "novel_file": file, "copy_paste.prob": 1.0}
        ours = load_config(CONFIGS / "fcos/fcos_r50_fpn_finetune.py", options).train_dataloader.dataset
        # Polygons are resized before they are painted, which is the faster of MMDetection's two ways.
        load = [
            {"type": "LoadImageFromFile"},
            {"type": "LoadAnnotations", "with_mask": True, "poly2mask": False},
            {"type": "Resize", "scale": OUTPUT},
            lambda sample: sample | {"gt_masks": sample["gt_masks"].to_bitmap()},
        ]
        source = {"ann_file": file, "data_prefix": {"img": temporary}, "metainfo": {"classes": ["animal"]}}
        theirs = {
            "type": "MultiImageMixDataset",
            "dataset": {"type": "CocoDataset", **source, "pipeline": load},
            "pipeline": [{"type": "CopyPaste"}, *ours.pipeline[2:]],
        }
        init_default_scope("mmdet")
        rates = {}
        for name, config in (("MMDetection's `CopyPaste`", theirs), ("`TwoWayCopyPaste`, always pasting", ours)):
            dataset, started = DATASETS.build(config), time.process_time()
            for index in range(samples):
                dataset[index % len(dataset)]
            rates[name] = samples / (time.process_time() - started)
    print("| Pipeline | Samples per CPU second | Ratio |\n|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:.1f} | {rate / next(iter(rates.values())):.1f}× |")


if __name__ == "__main__":
    run(partial(typer.run, main))
