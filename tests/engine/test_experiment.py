import json
from pathlib import Path

import pandas as pd
import pytest
from mmengine.config import Config
from typer.testing import CliRunner

from mmhandfish.cli import app
from mmhandfish.engine.experiment.grid import Grid
from mmhandfish.engine.experiment.running import experiment
from mmhandfish.engine.experiment.table import FILES, write_table
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.outputs import claim


def files(tiny_data, out, test="test"):
    return *(tiny_data / f"{name}.json" for name in ("novel", "base", test)), tiny_data / "images", out


def test_the_default_grid_is_the_papers():
    assert len({cell.name for cell in Grid().cells()}) == 8 * 2 * 3 * 5


def test_cells_share_pretraining_differ_as_named_and_resume(tiny_data, tmp_path, options):
    grid = Grid(["paper-fcos"], [True], ["none", "box"], [2], [0])
    experiment(*files(tiny_data, tmp_path), grid=grid, cfg_options=options)
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*/*/*.log")}

    novel, base, test, images, out = map(str, files(tiny_data, tmp_path))
    words = ["experiment", novel, "--base", base, "--test", test, "--images", images, "--out", out, "--seeds", "1"]
    words += ["--recipes", "paper-fcos", "--masks", "box", "--sizes", "2,4", "--cfg-options"]
    result = CliRunner().invoke(app, [*words, *(f"{key}={value}" for key, value in options.items())])
    assert result.exit_code == 0, result.exception
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 4
    assert len(finished) == 3 and len(list(tmp_path.glob("*/*/*/*.log"))) == 3 + 3

    def settings(cell):
        cfg = Config.fromfile(tmp_path / "cells" / f"paper-fcos_{cell}_seed0" / "fcos_r50_fpn_finetune.py")
        dataset = cfg.train_dataloader.dataset
        with open(dataset.ann_file) as file:
            names = {image["file_name"] for image in json.load(file)["images"]}
        return (
            cfg.load_from and str(Path(cfg.load_from).resolve()),
            dataset.pipeline[1].novel_mask,
            dataset.pipeline[1].base_mask,
            names,
        )

    shared = str(tmp_path / "pretrain" / "paper-fcos_seed0" / "model.safetensors")
    assert settings("pretrained_none_2")[:3] == (shared, None, None)
    assert settings("pretrained_box_4")[:3] == (shared, "box", "outline")
    assert settings("imagenet_box_2")[0] is None
    assert settings("imagenet_box_2")[3] < settings("pretrained_box_4")[3]


@pytest.mark.parametrize(
    ("test", "given", "message"),
    [
        ("novel", {"grid": Grid(["paper-fcos"])}, "also a training image"),
        ("test", {"grid": Grid(["paper-fcos"])}, "5 images are too few"),
        ("test", {"gpus": [99]}, "--gpus"),
        ("test", {"grid": Grid(["coral-yolov3"])}, "has no copy-paste: give --masks none"),
        ("test", {"grid": Grid(["instant"], masks=["none"])}, "give --pretraining no"),
        ("test", {"grid": Grid(["paper-fcos"]), "cfg_options": {"copy_paste.base_mask": None}}, "use --seeds and"),
    ],
)
def test_errors(tiny_data, tmp_path, test, given, message):
    with pytest.raises(InputError, match=message):
        experiment(*files(tiny_data, tmp_path, test), **given)


def test_the_table_has_mean_and_deviation_apart_from_the_published_ones(tmp_path):
    cells = Grid(["paper-fcos"], [True], ["base"], [50], range(3)).cells()
    with claim(tmp_path, FILES, kind="experiment") as outputs:
        write_table(outputs, pd.DataFrame(cells).assign(AP50=[10, 12, 14], iterations=100))
    measured, published = (tmp_path / "table.md").read_text().split("## Published")
    assert "12.0 ± 2.0" in measured and "24.8" not in measured
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in published.splitlines() if "|" in line]
    assert rows[0][6] == "fcos 50" and rows[7][:3] == ["yes", "none", "outline"] and rows[7][6] == "24.8 ± 4.8"
