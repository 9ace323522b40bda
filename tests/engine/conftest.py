import pytest

from mmhandfish.engine.runner import train
from mmhandfish.utils.config import CONFIGS, load_config


@pytest.fixture(scope="session")
def tiny_config(tiny_options):
    def config(detector, stage, work_dir, options=None):
        path = next((CONFIGS / detector).glob(f"*_{stage}.py"))
        return load_config(
            path, tiny_options(detector) | {"work_dir": str(work_dir), "load_from": None} | (options or {})
        )

    return config


@pytest.fixture(scope="session", params=["fcos", "faster_rcnn"])
def pretrained(request, tiny_config, tmp_path_factory):
    """A detector's name and its pre-trained weights. With one base class, every shape matches fine-tuning's."""
    options = {"train_dataloader.dataset.metainfo": {"classes": ["blue"]}, "model.backbone.norm_eval": False}
    options |= {"model.backbone.zero_init_residual": False, "view.short_side": 96, "train_cfg.max_iters": 8}
    folder = train(tiny_config(request.param, "pretrain", tmp_path_factory.mktemp("pretrain"), options))
    return request.param, str(folder / "model.safetensors")


@pytest.fixture
def options(tiny_recipe):
    """The tiny FCOS for commands that are given their data as arguments."""
    return tiny_recipe("paper-fcos")
