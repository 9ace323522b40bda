_base_ = "r50_fpn.py"

model = dict(
    type="FCOS",
    neck=dict(start_level=1, add_extra_convs="on_output", relu_before_extra_convs=True),
    bbox_head=dict(
        type="PointFCOSHead",
        num_classes=1,  # set from the training data
        in_channels=256,
        strides=[8, 16, 32, 64, 128],
        center_sampling=True,
        norm_on_bbox=True,
        centerness_on_reg=True,
        loss_bbox=dict(type="GIoULoss"),
    ),
    test_cfg=dict(nms_pre=1000, score_thr=0.01, nms=dict(type="nms", iou_threshold=0.6), max_per_img=100),
)
