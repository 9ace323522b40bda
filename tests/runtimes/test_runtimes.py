import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from mmdet.apis import inference_detector, init_detector
from mmengine.config import Config
from typer.testing import CliRunner

from mmhandfish.cli import app
from mmhandfish.detections import Detections
from mmhandfish.engine.fit import fit
from mmhandfish.runtimes import quantised
from mmhandfish.runtimes.graph import Graph
from mmhandfish.survey.detector import load_detector
from mmhandfish.survey.export import export
from mmhandfish.survey.scan import scan
from mmhandfish.utils.config import CONFIGS, load_config
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image

RECIPES = ["paper-fcos", "paper-faster-rcnn", "default", "coral-retinanet", "coral-yolov3"]


@pytest.fixture(scope="module")
def runs(tiny_data, tiny_recipe, tmp_path_factory):
    made = {}

    def run(recipe):
        if recipe not in made:
            out, options = tmp_path_factory.mktemp(recipe), tiny_recipe(recipe)
            options |= {"model.test_cfg.score_thr": 0.0} if "rcnn" not in recipe else {}
            options |= {"model.min_score": 0.0} if recipe == "default" else {}
            made[recipe] = fit(tiny_data / "base.json", tiny_data / "images", out, recipe=recipe, cfg_options=options)
        return made[recipe]

    return run


@pytest.fixture(scope="module")
def learnt(tiny_data, tiny_recipe, tmp_path_factory):
    """A run that really finds the red squares."""
    options = tiny_recipe("fast") | {"train_cfg.max_iters": 100, "train_dataloader.batch_size": 8}
    options |= {"model.promising": 0.07, "model.crop": 80}
    out = tmp_path_factory.mktemp("learnt")
    return fit(tiny_data / "novel.json", tiny_data / "images", out, recipe="fast", cfg_options=options)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_traced_graph_holds_at_other_sizes(runs, recipe):
    model = load_detector(runs(recipe), runtime="float").network.model
    graph = Graph.of(model)
    shapes = [(1, 16, 64), (3, 6, 64)] if graph.transformer else [(1, 3, 64, 64), (2, 3, 96, 160)]
    example, other = (torch.randn(shape, generator=torch.manual_seed(0)) for shape in shapes)
    outputs = onnxruntime.InferenceSession(graph.onnx(example)).run(None, {"images": other.numpy()})
    for ours, theirs in zip(outputs, graph(other), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("recipe", [name for name in RECIPES if "rcnn" not in name])
def test_the_exported_file_gives_pytorchs_boxes(runs, recipe, tiny_data, tmp_path):
    detector, frame = load_detector(runs(recipe), runtime="float"), read_image(tiny_data / "images" / "base2.png")
    metadata = export(runs(recipe), tmp_path / "model.onnx")
    picture = detector.view(frame)
    assert (metadata["picture_size"], metadata["classes"]) == ([*picture.shape[1::-1]], ["blue", "green"])
    if metadata["tiles"]:
        frame = picture = picture[:64, :64].copy()
    boxes, scores, labels = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"picture": picture})
    expected = detector(frame)
    assert len(expected.scores) > 3
    for box, score, label in zip(*expected.only(np.arange(3)), strict=True):
        same = (np.abs(boxes - box).max(axis=1) < 0.05) & (labels == label)
        assert scores[same].max() == pytest.approx(score, rel=1e-3)


@pytest.mark.parametrize(("empty", "repeats"), [(False, 1), (True, 1), (False, 4), (True, 4)])
def test_the_exported_file_looks_again_as_pytorch_does(learnt, tiny_data, tmp_path, empty, repeats):
    detector, frame = load_detector(learnt, runtime="float"), read_image(tiny_data / "images" / "test1.png")
    frame = np.hstack([frame, *[frame[:, :1]] * 96 * (repeats - 1)])  # a wide one is looked at in crops
    if empty:
        frame[:] = np.median(frame, axis=(0, 1))
    export(learnt, tmp_path / "model.onnx", frame.shape[1::-1])
    session, expected = onnxruntime.InferenceSession(tmp_path / "model.onnx"), detector(frame)
    boxes, scores, _ = session.run(None, {"picture": detector.view(frame)})
    assert (expected.scores > 0.07).any() != empty
    assert scores[:2] == pytest.approx(expected.scores[:2], abs=1e-3)
    assert empty or boxes[0] == pytest.approx(expected.boxes[0], abs=0.05)


def test_a_two_stage_detector_is_not_exported(runs, tmp_path):
    with pytest.raises(InputError, match="only one-stage"):
        export(runs("paper-faster-rcnn"), tmp_path / "model.onnx")


def test_eight_bits_find_the_same_animal(learnt, tiny_data):
    fast, exact = load_detector(learnt, device="cpu"), load_detector(learnt, runtime="float", device="cpu")
    assert fast.runtime.startswith("OpenVINO") and fast.fingerprint != exact.fingerprint
    truth = json.loads((tiny_data / "test.json").read_text())["annotations"][0]["bbox"]
    for detector in fast, exact:
        best = detector(read_image(tiny_data / "images" / "test1.png")).boxes[0]
        assert best == pytest.approx([*truth[:2], truth[0] + 24, truth[1] + 24], abs=6)
    assert sys.modules["openvino_telemetry"] is None


def test_a_transformer_runs_in_openvino_at_any_size(runs, tiny_data, monkeypatch):
    monkeypatch.setattr(quantised, "cpu_has_int8", lambda: True)
    monkeypatch.setattr(quantised, "MIN_AGREEMENT", 0)
    fast, exact = (load_detector(runs("default"), device="cpu", runtime=name) for name in ("auto", "float"))
    assert fast.runtime.startswith("OpenVINO")
    pictures = torch.randn(2, 3, 70, 150, generator=torch.manual_seed(0))
    ours, theirs = (detector.network.model.backbone(pictures)[0] for detector in (fast, exact))
    assert (ours - theirs).norm() < 0.1 * theirs.norm()


def test_a_quantised_model_that_disagrees_is_not_used(learnt, tmp_path, monkeypatch):
    real = quantised._quantise
    monkeypatch.setattr(quantised, "cpu_has_int8", lambda: True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(quantised, "_quantise", lambda model, inputs, kind: real(model, [inputs[0] / 1000], kind))
    assert load_detector(learnt, device="cpu").runtime == "OpenVINO float"


def test_signals_still_work_after_detectors_are_freed(learnt, tmp_path):
    code = (
        "import gc, pathlib, signal, sys; from mmhandfish.survey.detector import load_detector\n"
        "signal.signal(signal.SIGINT, lambda *_: print('caught'))\n"
        "both = [load_detector(pathlib.Path(sys.argv[1]), device='cpu') for _ in range(2)]\n"
        "while both: both.pop(0); gc.collect(); signal.raise_signal(signal.SIGINT)"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code, learnt], env=environment).split() == [b"caught"] * 2


def test_a_cache_that_cannot_be_written_is_named(learnt, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(InputError, match=r"file/mmhandfish.*cannot store"):
        load_detector(learnt, device="cpu")


def test_agreement_is_the_share_of_matched_score():
    def found(*rows):
        table = np.array(rows, float).reshape(-1, 6)
        return [Detections(table[:, :4], table[:, 4], table[:, 5])]

    ours = found((0, 0, 10, 10, 0.8, 0), (20, 20, 30, 30, 0.2, 0))
    assert quantised.agreement(ours, ours) == 1
    assert quantised.agreement(ours, found((1, 0, 10, 10, 0.6, 0))) == pytest.approx((0.6 + 0.6) / 1.6)
    assert quantised.agreement(ours, found((0, 0, 10, 10, 0.8, 1))) == quantised.agreement(found(), found()) == 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_batches_of_mixed_sizes_give_each_frame_its_own_boxes(learnt, tiny_data, device):
    frames = [read_image(tiny_data / "images" / f"test{n}.png") for n in (1, 2, 3, 4)]
    frames[2] = frames[2][:, :70].copy()
    single, batched = load_detector(learnt, runtime="float", device="cpu"), load_detector(learnt, device=device)
    batched.network.batch = 2
    pictures = [single.view(frame) for frame in frames]
    for alone, together in zip(single.detect(pictures), batched.detect(pictures), strict=True):
        assert together.boxes[0] == pytest.approx(alone.boxes[0], abs=3)
        assert together.scores[0] == pytest.approx(alone.scores[0], abs=0.05)


def test_two_one_thread_processes_equal_one_process_exactly(learnt, tiny_data, tmp_path):
    scan(load_detector(learnt, device="cpu"), tiny_data / "images", tmp_path / "one")
    command = [sys.executable, "-c", "from mmhandfish.cli import main; main()", "scan", learnt, tiny_data / "images"]
    for rank in "10":
        environment = os.environ | {"RANK": rank, "WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
        subprocess.run([*command, "--out", tmp_path / "two", "--device", "cpu"], env=environment, check=True)
    assert (tmp_path / "one/detections.csv").read_text() == (tmp_path / "two/detections.csv").read_text()


def test_a_stock_config_scans_as_inference_detector_does(tiny_data, tmp_path):
    resize = dict(type="Resize", scale=(192, 128), keep_ratio=True)
    pack = dict(type="PackDetInputs", meta_keys=("ori_shape", "img_shape", "scale_factor"))
    small = dict(depth=18, base_channels=8, init_cfg=None)
    model = load_config(CONFIGS / "coral/retinanet_r50_fpn.py").model
    model.merge(dict(backbone=small, neck=dict(in_channels=[8, 16, 32, 64]), bbox_head=dict(num_classes=2)))
    pipeline = [dict(type="LoadImageFromFile"), resize, pack]
    cfg = Config(dict(model=model, test_dataloader=dict(dataset=dict(type="CocoDataset", pipeline=pipeline))))
    cfg.dump(tmp_path / "stock.py")
    stock = init_detector(cfg, device="cpu", palette="coco")
    torch.save(
        {"state_dict": stock.state_dict(), "meta": {"dataset_meta": {"classes": ("a", "b")}}}, tmp_path / "w.pth"
    )

    frame = tiny_data / "images" / "base1.png"
    words = ["scan", tmp_path / "stock.py", frame, "--checkpoint", tmp_path / "w.pth", "--runtime", "float"]
    assert CliRunner().invoke(app, [*map(str, words), "--out", str(tmp_path / "out")]).exit_code == 0
    best = json.loads((tmp_path / "out/detections.json").read_text())["annotations"][0]
    expected = inference_detector(stock, str(frame)).pred_instances[0]
    assert best["score"] == pytest.approx(expected.scores.item(), abs=1e-4)
    assert best["bbox"][:2] == pytest.approx(expected.bboxes[0, :2].clamp(min=0).tolist(), abs=0.1)
