_base_ = "mmdet::_base_/models/faster-rcnn_r50_fpn.py"

from mmhandfish.utils.config import from_fit

model = dict(
    # Every stage trains, from torchvision's ImageNet weights.
    backbone=dict(frozen_stages=-1, init_cfg=dict(checkpoint="hf://timm/resnet50.tv_in1k")),
    roi_head=dict(bbox_head=dict(num_classes=1)),  # set from the training data
    test_cfg=dict(rcnn=dict(score_thr=0.01)),
)

# Where most animals are unmarked, only the ground beside a marked one is background.
if not from_fit("exhaustive", True):
    model["train_cfg"] = dict(
        rpn=dict(assigner=dict(neg_iou_thr=(0.01, 0.3))), rcnn=dict(assigner=dict(neg_iou_thr=(0.01, 0.5)))
    )
