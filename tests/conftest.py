import os
import shutil
from pathlib import Path

import pytest

import mmhandfish  # noqa: F401  # before any test imports the models of MMDetection, which need its operators

REAL_DATA = Path(os.environ.get("MMHANDFISH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """Third-party sample data, which is not part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("no sample data: set MMHANDFISH_TEST_DATA")
    return REAL_DATA


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Converted models go to a folder of this test run, while downloaded weights stay where they are."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def single_process(monkeypatch):
    for name in ("RANK", "WORLD_SIZE", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def survey(tmp_path):
    """Twelve generated frames in two dives with equal file names. Frame n holds n % 3 marks."""
    import generated_survey

    for n in range(12):
        marks = [(5 + 20 * k, 3 + n, 15 + 20 * k, 11 + n, 100 + 10 * n + k) for k in range(n % 3)]
        generated_survey.write_frame(tmp_path / "survey" / f"dive{1 + n // 6}" / f"{n % 6}.png", marks)
    return tmp_path / "survey"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA GPU")


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """Generated 96×64 frames with red novel squares and blue or green base squares, as COCO with outlines."""
    import numpy as np

    from mmhandfish.utils.files import write_json
    from mmhandfish.utils.images import write_image

    folder = tmp_path_factory.mktemp("tiny")
    rng = np.random.default_rng(0)
    sets = {"novel": {"red": (0, 0, 255)}, "base": {"blue": (255, 0, 0), "green": (0, 255, 0)}}
    for name, colours in (sets | {"test": sets["novel"]}).items():
        coco = {"images": [], "annotations": [], "categories": [{"id": i, "name": c} for i, c in enumerate(colours, 1)]}
        for number in range(1, 6):
            image = rng.integers(100, 140, (64, 96, 3), np.uint8)
            for label, colour in enumerate(colours.values(), 1):
                x, y = int(rng.integers(2, 20)) + 48 * (label - 1), int(rng.integers(2, 36))
                if (name, number) != ("test", 5):  # which is empty
                    image[y : y + 24, x : x + 24] = colour
                    outline = [x, y, x + 24, y, x + 24, y + 24, x, y + 24]
                    box = {"bbox": [x, y, 24, 24], "area": 576, "segmentation": [outline], "iscrowd": 0}
                    ids = {"id": len(coco["annotations"]) + 1, "image_id": number, "category_id": label}
                    coco["annotations"].append(ids | box)
            write_image(folder / "images" / f"{name}{number}.png", image)
            coco["images"].append({"id": number, "file_name": f"{name}{number}.png", "width": 96, "height": 64})
        write_json(folder / f"{name}.json", coco)
    return folder


@pytest.fixture(scope="session")
def tiny_options(tiny_data):
    """`--cfg-options` that shrink a paper detector, "fcos" or "faster_rcnn", to a few seconds on `tiny_data`."""

    def options(detector):
        heads = {
            "fcos": {"bbox_head.in_channels": 64, "bbox_head.feat_channels": 64, "bbox_head.stacked_convs": 1},
            "faster_rcnn": {
                "rpn_head.in_channels": 64,
                "rpn_head.feat_channels": 64,
                "roi_head.bbox_roi_extractor.out_channels": 64,
                "roi_head.bbox_head.in_channels": 64,
                "roi_head.bbox_head.fc_out_channels": 32,
                "train_cfg.rcnn.sampler.num": 16,
                "test_cfg.rpn.max_per_img": 20,
            },
        }
        model = {"backbone.depth": 18, "backbone.base_channels": 8, "backbone.init_cfg": None} | heads[detector]
        model |= {"neck.in_channels": [8, 16, 32, 64], "neck.out_channels": 64}
        return {f"model.{key}": value for key, value in model.items()} | {
            "images": str(tiny_data / "images"),
            **{f"{name}_file": str(tiny_data / f"{name}.json") for name in ("novel", "base", "test")},
            "view.short_side": 64,
            "train_cfg.max_iters": 4,
            "train_dataloader.num_workers": 0,
            "test_dataloader.num_workers": 0,
        }

    return options


@pytest.fixture(scope="session")
def tiny_recipe(tiny_options):
    """`fit`'s `cfg_options` that shrink a recipe to a few seconds on `tiny_data`, with no download."""

    def options(recipe):
        if recipe.startswith("paper"):
            paper = tiny_options(recipe.removeprefix("paper-").replace("-", "_"))
            return {key: value for key, value in paper.items() if "_file" not in key and key != "images"}
        resnet = {"backbone.depth": 18, "backbone.base_channels": 8, "backbone.frozen_stages": -1}
        narrow_head = {"bbox_head.in_channels": 32, "bbox_head.feat_channels": 32, "bbox_head.stacked_convs": 1}
        model, more = {
            "default": (
                {"backbone.embed_dim": 64, "backbone.window": 4, "neck.in_channels": [192]},
                {"crop.size": 56, "animal_size": 28},
            ),
            "instant": (
                {"backbone.embed_dim": 64, "backbone.window": 4, "bbox_head.in_channels": 128},
                {"crop.size": 56, "animal_size": 28},
            ),
            "fast": (
                resnet | {"neck.in_channels": [32], "backbone.norm_eval": False},
                {"crop.size": 80, "animal_size": 36, "optim_wrapper.paramwise_cfg": None},
            ),
            "coral-retinanet": (
                resnet | {"neck.in_channels": [8, 16, 32, 64], "neck.out_channels": 32} | narrow_head,
                {"view.short_side": 64},
            ),
            "coral-yolov3": (
                resnet
                | {"neck.in_channels": [64, 32, 16], "neck.out_channels": [16, 16, 16]}
                | {"bbox_head.in_channels": [16, 16, 16], "bbox_head.out_channels": [32, 32, 32]},
                {"view.tile": 64, "view.overlap": 32},
            ),
        }[recipe]
        shared = {"train_cfg.max_iters": 3, "train_dataloader.batch_size": 2, "model.backbone.init_cfg": None}
        return shared | {f"model.{key}": value for key, value in model.items()} | more

    return options


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH: apt-get install chromium")
    playwright = pytest.importorskip("playwright.sync_api", reason="no Playwright: pip install playwright")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=quiet)
