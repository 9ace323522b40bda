_base_ = "mmdet::_base_/models/faster-rcnn_r50_fpn.py"

model = dict(
    # Every stage trains, from torchvision's ImageNet weights.
    backbone=dict(frozen_stages=-1, init_cfg=dict(checkpoint="hf://timm/resnet50.tv_in1k")),
    roi_head=dict(bbox_head=dict(num_classes=1)),  # set from the training data
    test_cfg=dict(rcnn=dict(score_thr=0.01)),
)
