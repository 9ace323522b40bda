# FCOS without a backbone. One level is enough, because frames are searched at several scales.
_base_ = []

from mmhandfish.utils.config import from_fit

model = dict(
    type="PyramidDetector",
    data_preprocessor=dict(
        type="InPlacePreprocessor", mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True
    ),
    neck=dict(type="ChannelMapper", out_channels=128, kernel_size=1, act_cfg=dict(type="ReLU")),
    bbox_head=dict(
        type="PointFCOSHead",
        num_classes=1,  # set from the training data
        exhaustive=from_fit("exhaustive", True),
        min_quality=0.25,
        in_channels=128,
        feat_channels=128,
        stacked_convs=1,
        regress_ranges=[(-1, 100_000)],
        # Group normalisation would see a crop in training and a whole frame in scanning.
        norm_cfg=None,
        center_sampling=True,
        centerness_on_reg=True,
        loss_bbox=dict(type="GIoULoss", loss_weight=2.0),
        init_cfg=dict(
            type="Kaiming",
            layer="Conv2d",
            override=[
                dict(type="Normal", name="conv_cls", std=0.01, bias_prob=0.01),
                dict(type="Normal", name="conv_reg", std=0.01, bias=3.3),  # e^3.3 px from a point to its box's side
                dict(type="Normal", name="conv_centerness", std=0.01),
            ],
        ),
    ),
    promising=0.09,
    min_score=0.004,  # so that about nine animals in ten have a box
    test_cfg=dict(nms_pre=300, score_thr=0.003, nms=dict(type="nms", iou_threshold=0.4), max_per_img=100),
)
