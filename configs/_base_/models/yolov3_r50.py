# YOLOv3's neck, head, anchors and losses, on ResNet-50.
_base_ = "r50_fpn.py"

from mmhandfish.utils.config import from_fit

# Where most animals are unmarked, only the ground beside a marked one is background.
background_iou = 0.5 if from_fit("exhaustive", True) else (0.01, 0.5)
summed = dict(type="CrossEntropyLoss", use_sigmoid=True, reduction="sum")
model = dict(
    type="YOLOV3",
    backbone=dict(out_indices=(1, 2, 3), frozen_stages=1),
    neck=dict(
        _delete_=True, type="YOLOV3Neck", num_scales=3, in_channels=[2048, 1024, 512], out_channels=[512, 256, 128]
    ),
    bbox_head=dict(
        type="YOLOV3Head",
        num_classes=13,  # set from the training data
        in_channels=[512, 256, 128],
        out_channels=[1024, 512, 256],
        loss_cls=summed,
        loss_conf=summed,
        loss_xy=dict(summed, loss_weight=2.0),
        loss_wh=dict(type="MSELoss", loss_weight=2.0, reduction="sum"),
    ),
    train_cfg=dict(assigner=dict(type="GridAssigner", pos_iou_thr=0.5, neg_iou_thr=background_iou, min_pos_iou=0)),
    test_cfg=dict(
        nms_pre=1000, score_thr=0.05, conf_thr=0.01, nms=dict(type="nms", iou_threshold=0.45), max_per_img=100
    ),
)
