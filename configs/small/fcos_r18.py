_base_ = ["../_base_/models/fcos_r50_fpn.py", "../_base_/stages/small.py"]

model = dict(backbone=_base_.resnet18, neck=_base_.narrow_fpn, bbox_head=_base_.narrow_head)
