_base_ = ["mmdet::_base_/models/retinanet_r50_fpn.py", "../_base_/stages/small.py"]

from mmhandfish.utils.config import from_fit

model = dict(
    backbone=_base_.resnet18,
    neck=_base_.narrow_fpn,
    bbox_head=dict(
        _base_.narrow_head,
        norm_cfg=dict(type="GN", num_groups=32),
        anchor_generator=dict(octave_base_scale=3),  # from 24 px, for animals of about 48
    ),
    # Where most animals are unmarked, only the ground beside a marked one is background.
    train_cfg=dict(assigner=dict(neg_iou_thr=0.4 if from_fit("exhaustive", True) else (0.01, 0.4))),
    test_cfg=dict(score_thr=0.01, max_per_img=300),
)
