import math
import subprocess
import sys

import pytest
import torch

import mmhandfish  # noqa: F401

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_import_and_the_help_are_light():
    done = python("import sys, mmhandfish.cli; print({'torch', 'numpy', 'cv2', 'pandas'} & set(sys.modules))")
    assert done.stdout == "set()\n"


def test_mmdetection_imports_silently():
    done = python("import mmhandfish.modules, mmdet.models, mmdet.apis, mmdet.evaluation")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_real_extension_wins(tmp_path):
    (tmp_path / "mmcv").mkdir()
    (tmp_path / "mmcv" / "__init__.py").touch()
    (tmp_path / "mmcv" / "_ext.py").write_text("nms = 'real'")
    code = f"import sys, mmhandfish; sys.path.insert(0, {str(tmp_path)!r}); import mmcv._ext as e; print(e.nms)"
    assert python(code).stdout == "real\n"


def test_without_libgl_the_error_gives_the_fix(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    done = python(
        f"import sys, mmhandfish.cli as c; sys.path.insert(0, {str(tmp_path)!r}); c.run(lambda: __import__('cv2'))"
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "opencv-python-headless" in done.stderr


def test_a_missing_operator_says_how_to_get_it():
    from mmcv.ops import soft_nms

    with pytest.raises(NotImplementedError, match=r"`softnms`.*MMCV_WITH_OPS"):
        soft_nms(torch.zeros(1, 4), torch.ones(1))


@pytest.mark.parametrize("device", DEVICES)
def test_nms(device):
    from mmcv.ops import nms

    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 1, 10, 11], [20, 20, 30, 30]], device=device)
    assert nms(boxes, boxes.new_tensor([0.5, 0.9, 0.1]), 0.5)[1].tolist() == [1, 2]


@pytest.mark.parametrize("device", DEVICES)
def test_roi_align_averages_its_box_and_spreads_the_gradient(device):
    from mmcv.ops import RoIAlign

    features = torch.arange(16.0, device=device).reshape(1, 1, 4, 4).requires_grad_()
    pooled = RoIAlign(1)(features, features.new_tensor([[0, 1, 1, 3, 3]]))
    (pooled.sum() * 8).backward()
    assert pooled.item() == (5 + 6 + 9 + 10) / 4
    assert features.grad[0, 0].tolist() == [[0, 0, 0, 0], [0, 2, 2, 0], [0, 2, 2, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("device", DEVICES)
def test_the_focal_loss_that_mmdetection_calls_on_cuda(device):
    from mmdet.models.losses.focal_loss import sigmoid_focal_loss

    logits = torch.zeros(2, 1, device=device, requires_grad=True)
    loss = sigmoid_focal_loss(logits, torch.tensor([0, 1], device=device), reduction="none")  # an animal, background
    loss.sum().backward()
    assert loss.flatten().tolist() == pytest.approx([0.25 * math.log(2) / 4, 0.75 * math.log(2) / 4])
    slope = math.log(2) / 4 + 1 / 8
    assert logits.grad.flatten().tolist() == pytest.approx([-0.25 * slope, 0.75 * slope])
