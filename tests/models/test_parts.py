import pytest
import torch
from mmdet.models.dense_heads import FCOSHead
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

from mmhandfish.models.point_head import PointFCOSHead
from mmhandfish.models.windowed_vit import WindowedViT


def small_vit(**settings):
    torch.manual_seed(0)
    vit = WindowedViT(window=4, out_indices=(0, 1), embed_dim=64, **settings).eval()
    for name, parameter in vit.named_parameters():
        if name.endswith("gamma"):
            parameter.data.fill_(1)
    return vit


def test_windows_are_blended_by_their_distance_from_the_edge():
    vit, images = small_vit(), torch.randn(2, 3, 56, 84)
    (whole,), (left,), (right,) = vit(images), vit(images[..., :56]), vit(images[..., 28:])
    assert whole.shape == (2, 128, 4, 6)
    shared = left[..., 2:] * torch.tensor([0.75, 0.25]) + right[..., :2] * torch.tensor([0.25, 0.75])
    torch.testing.assert_close(whole, torch.cat([left[..., :2], shared, right[..., 2:]], dim=3))


@pytest.mark.parametrize("overlap", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_every_patch_returns_to_its_own_place(seed, overlap):
    rows, columns = torch.randint(4, 20, (2,), generator=torch.manual_seed(seed)).tolist()
    vit, patches = small_vit(overlap=overlap), torch.randn(1 + seed % 3, 3, rows, columns)
    vit.vit.patch_embed.proj = torch.nn.AvgPool2d(14)
    vit.encode, vit._positions = lambda windows: windows, lambda *_: 0
    torch.testing.assert_close(vit(patches.repeat_interleave(14, 2).repeat_interleave(14, 3))[0], patches)


@pytest.mark.parametrize(("height", "width", "shape"), [(10, 10, (4, 4)), (57, 200, (5, 15))])
def test_any_size_is_padded_to_patches(height, width, shape):
    assert small_vit()(torch.randn(1, 3, height, width))[0].shape[2:] == shape


@pytest.mark.parametrize("registers", [0, 4])
def test_a_whole_window_gives_timms_own_features(registers):
    vit, images = small_vit(registers=registers), torch.randn(2, 3, 56, 56)
    expected = vit.vit.forward_intermediates(images, [0, 1], norm=True, intermediates_only=True)
    torch.testing.assert_close(vit(images)[0], torch.cat(expected, dim=1), atol=1e-4, rtol=1e-4)


def test_without_overlap_a_picture_is_divided_evenly():
    windows, y, x = small_vit(overlap=False).cut(torch.zeros(1, 3, 14 * 6, 14 * 9))
    assert y.tolist() == [[0, 1, 2], [3, 4, 5]] and x.tolist() == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    assert windows.shape == (6, 9, 64)


def test_frozen_blocks():
    trained = [name for name, parameter in small_vit(frozen_stages=1).named_parameters() if parameter.requires_grad]
    assert trained and all(name.startswith("vit.blocks.1.") for name in trained)


@pytest.mark.parametrize(("exhaustive", "finished", "cells"), [(True, True, 100), (False, True, 16), (True, False, 16)])
def test_with_sample_points_only_the_ground_near_an_animal_is_background(exhaustive, finished, cells):
    init_default_scope("mmdet")
    head = PointFCOSHead(1, 32, feat_channels=32, strides=[8], regress_ranges=[(-1, 999)], exhaustive=exhaustive)
    scores = torch.zeros(1, 1, 10, 10, requires_grad=True)
    animal = InstanceData(bboxes=torch.tensor([[16.0, 16, 32, 32]]), labels=torch.tensor([0]))
    head.loss_by_feat(
        [scores], [torch.ones(1, 4, 10, 10)], [torch.zeros(1, 1, 10, 10)], [animal], [{"finished": finished}]
    )["loss_cls"].backward()
    assert (scores.grad != 0).sum() == cells and (scores.grad < 0).sum() == 4


def test_a_poor_outline_teaches_its_class_but_not_its_box():
    init_default_scope("mmdet")
    head = PointFCOSHead(1, 32, feat_channels=32, strides=[8], regress_ranges=[(-1, 999)], min_quality=0.25)
    scores, sides = torch.zeros(1, 1, 4, 10, requires_grad=True), torch.ones(1, 4, 4, 10, requires_grad=True)
    boxes = torch.tensor([[0.0, 0, 16, 16], [48, 0, 64, 16]])
    animals = InstanceData(bboxes=boxes, labels=torch.tensor([0, 0]), quality=torch.tensor([0.9, 0.1]))
    sum(head.loss_by_feat([scores], [sides], [torch.zeros(1, 1, 4, 10)], [animals], [{}]).values()).backward()
    assert (scores.grad < 0).any(dim=2).flatten().nonzero().flatten().tolist() == [0, 1, 6, 7]
    assert sides.grad.abs().sum((0, 1, 2)).nonzero().flatten().tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(12))
def test_the_losses_of_a_batch_are_those_of_mmdetection(seed):
    init_default_scope("mmdet")
    torch.manual_seed(seed)
    settings = {"strides": [8, 16], "regress_ranges": [(-1, 24), (24, 999)], "feat_channels": 32}
    settings |= {"center_sampling": seed % 2 == 0, "norm_on_bbox": seed % 3 == 0}
    outputs = [[torch.rand(3, channels, 64 // s, 96 // s) for s in (8, 16)] for channels in (3, 4, 1)]
    samples = []
    for count in (0, 0, 0) if seed == 0 else (seed, 0, 2):
        corners, sizes = torch.randint(50, (count, 2)), torch.randint(1, 70, (count, 2))
        boxes = torch.cat([corners, corners + sizes], dim=1).float()
        samples.append(InstanceData(bboxes=boxes, labels=torch.randint(3, (count,))))
    ours, theirs = (
        head(3, 32, **settings).loss_by_feat(*outputs, samples, [{}] * 3) for head in (PointFCOSHead, FCOSHead)
    )
    torch.testing.assert_close(ours, theirs)
