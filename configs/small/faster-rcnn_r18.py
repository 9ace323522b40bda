_base_ = ["../_base_/models/faster-rcnn_r50_fpn.py", "../_base_/stages/small.py"]

model = dict(
    backbone=_base_.resnet18,
    neck=dict(_base_.narrow_fpn, out_channels=64),
    # Anchors from 16 px: the stock ones, from 32, match no animal of half the usual size.
    rpn_head=dict(in_channels=64, feat_channels=64, anchor_generator=dict(scales=[4])),
    roi_head=dict(bbox_roi_extractor=dict(out_channels=64), bbox_head=dict(in_channels=64, fc_out_channels=512)),
    train_cfg=dict(rpn_proposal=dict(nms_pre=500, max_per_img=300), rcnn=dict(sampler=dict(num=64))),
    test_cfg=dict(rpn=dict(max_per_img=300)),
)
