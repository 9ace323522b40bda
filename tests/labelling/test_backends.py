"""With real weights, on a generated picture."""

import runpy
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from mmhandfish.labelling.backends import HuggingFaceSam2, load_backend
from mmhandfish.labelling.candidates import Question, ask
from mmhandfish.labelling.clicking import outline_click
from mmhandfish.labelling.converter import DEFAULT_MODEL
from mmhandfish.labelling.views import View, Window
from mmhandfish.utils.errors import InputError

ORANGE, WHITE = [90, 90, 210, 150], [210, 95, 260, 145]  # x1, y1, x2, y2 of two animals that touch
WHOLE = Window(0, 0, 400, 300)


@pytest.fixture(scope="module")
def picture():
    image = np.random.default_rng(0).normal((110, 100, 40), 6, (300, 400, 3)).astype(np.uint8)
    cv2.ellipse(image, (150, 120), (60, 30), 0, 0, 360, (30, 120, 240), -1)
    return cv2.circle(image, (235, 120), 25, (240, 240, 240), -1)


@pytest.fixture(scope="module")
def sam2():
    return load_backend(DEFAULT_MODEL)


def check_prompts(view):
    outlines = view.prompt([(140, 120)])
    assert len(outlines) == 3
    assert min(np.abs(outline.box - ORANGE).max() for outline in outlines) < 4
    [boxed] = view.prompt(box=[205, 90, 265, 150])
    assert boxed.box == pytest.approx(WHITE, abs=4)
    [corrected] = view.prompt([(235, 120)], negative=[(140, 120)])
    assert corrected.box == pytest.approx(WHITE, abs=4)


@pytest.mark.parametrize(("window", "size"), [(WHOLE, 448), (Window(60, 20, 240, 200), 224)])
def test_sam2_at_any_zoom(sam2, picture, window, size):
    check_prompts(View(sam2, picture, window, size))


@pytest.mark.parametrize(("point", "side", "box"), [((140, 120), None, ORANGE), ((235, 120), 50, WHITE)])
def test_a_click_gives_the_animal_first(sam2, picture, point, side, box):
    assert outline_click(sam2, picture, point, side)[0].box == pytest.approx(box, abs=4)


def test_a_batch_keeps_each_answer_with_its_question(sam2, picture):
    wanted = {(140, 120): ORANGE, (235, 120): WHITE, (85, 85, 215, 155): ORANGE, (205, 90, 265, 150): WHITE}
    [answers] = ask(sam2, picture, [Question(prompt, zoom) for prompt in wanted for zoom in (0, 1)])
    assert len(answers) == 8
    for question, found in answers.items():
        assert min(np.abs(one.outline.box - wanted[question.prompt]).max() for one in found) < 4


def test_loading_leaves_the_logging_of_transformers_alone(sam2):
    from transformers import logging

    assert (logging.get_verbosity(), logging.is_progress_bar_enabled()) == (logging.WARNING, True)


def test_an_unreachable_hub_names_the_weights_command(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="mmhandfish weights"):
        load_backend("facebook/never-fetched")


def test_an_animal_cut_by_the_view_spills(sam2, picture):
    outlines = View(sam2, picture, Window(0, 40, 160, 160)).prompt([(130, 120)])
    assert max(outlines, key=lambda outline: outline.score).spills


def test_sam2_in_float32_equals_transformers_at_full_size(monkeypatch):
    from transformers import Sam2Model

    monkeypatch.setattr("mmhandfish.utils.devices.cpu_has_bfloat16", lambda: False)
    model = Sam2Model.from_pretrained(DEFAULT_MODEL).eval()
    picture = cv2.circle(np.full((1024, 1024, 3), 90, np.uint8), (300, 600), 80, (30, 120, 240), -1)
    pixels = (picture[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        expected = model(torch.tensor(pixels).permute(2, 0, 1)[None].float(), torch.tensor([[[[300.0, 600.0]]]]))
    backend = HuggingFaceSam2(model, torch.device("cpu"))
    click = np.array([[[300.5, 600.5]]]) / 1024
    logits, scores = backend.predict(backend.embed([picture], 1024), [0], click, np.ones((1, 1)), None, True)
    np.testing.assert_allclose(logits, expected.pred_masks[0], atol=0.01)
    np.testing.assert_allclose(scores, expected.iou_scores[0], atol=0.001)


def test_an_official_checkpoint_and_its_hugging_face_copy(picture, tmp_path):
    weights = runpy.run_path(str(Path(__file__).with_name("official.py")))["official_weights"]()
    torch.save(weights, tmp_path / "any_name.pth")
    for model in (tmp_path / "any_name.pth", "facebook/sam-vit-base"):
        check_prompts(View(load_backend(str(model)), picture, WHOLE))


@pytest.mark.cuda
def test_the_gpu_is_used(sam2):
    assert next(sam2.model.parameters()).is_cuda


def test_bad_models_are_one_line(tmp_path):
    torch.save({"image_encoder.pos_embed": Fraction(1, 2)}, tmp_path / "object.pth")
    torch.save({"model": {}}, tmp_path / "sam2.pt")
    (tmp_path / "page.pth").write_text("<html>Not found</html>")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    for name, message in [
        *((name, "not the plain weights") for name in ("object.pth", "sam2.pt", "page.pth")),
        ("gone.pth", "no such file"),
        ("", "not a SAM"),
    ]:
        with pytest.raises(InputError, match=message):
            load_backend(str(tmp_path / name))
