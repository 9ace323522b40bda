_base_ = "r50_fpn.py"

from mmhandfish.utils.config import from_fit

model = dict(
    type="FCOS",
    neck=dict(start_level=1, add_extra_convs="on_output", relu_before_extra_convs=True),
    bbox_head=dict(
        type="PointFCOSHead",
        num_classes=1,  # set from the training data
        exhaustive=from_fit("exhaustive", True),
        in_channels=256,
        strides=[8, 16, 32, 64, 128],
        center_sampling=True,
        norm_on_bbox=True,
        centerness_on_reg=True,
        loss_bbox=dict(type="GIoULoss"),
        init_cfg=dict(
            type="Normal",
            layer="Conv2d",
            std=0.01,
            override=[
                dict(type="Normal", name="conv_cls", std=0.01, bias_prob=0.01),
                # In strides. Sides are clamped at 0, so with the stock bias of 0 one that starts negative never learns.
                dict(type="Normal", name="conv_reg", std=0.01, bias=3.0),
            ],
        ),
    ),
    test_cfg=dict(nms_pre=1000, score_thr=0.01, nms=dict(type="nms", iou_threshold=0.6), max_per_img=100),
)
