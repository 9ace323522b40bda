# DINOv2-small with one level of stride 14. One level is enough, because frames are scaled to the animal's size.
model = dict(
    type="FCOS",
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True
    ),
    backbone=dict(
        type="WindowedViT",
        window=12,
        out_indices=[4, 6, 8],
        frozen_stages=5,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/vit_small_patch14_reg4_dinov2.lvd142m"),
    ),
    neck=dict(
        type="ChannelMapper",
        in_channels=[1152],
        out_channels=128,
        kernel_size=1,
        act_cfg=dict(type="ReLU"),
    ),
    bbox_head=dict(
        type="PointFCOSHead",
        num_classes=1,  # set from the training data
        in_channels=128,
        feat_channels=128,
        stacked_convs=1,
        strides=[14],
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
    test_cfg=dict(nms_pre=300, score_thr=0.01, nms=dict(type="nms", iou_threshold=0.4), max_per_img=100),
)
