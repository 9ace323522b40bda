_base_ = ["mmdet::_base_/models/retinanet_r50_fpn.py", "../_base_/stages/coral.py"]

from mmhandfish.utils.config import from_fit, setting

view = setting("view", dict(short_side=800, enhancement=None))
train_pipeline = [dict(type="LoadSurveyTile", view=view), *_base_.flips, _base_.pack]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=[dict(type="LoadSurveySample", view=view), _base_.pack_test]))

fit_anchors = setting("fit_anchors", True)  # False keeps these anchors, which suit ImageCLEFcoral 2020
anchors = dict(ratios=[0.575, 1.0, 1.74], scales=[1.6, 2.52, 4.01], octave_base_scale=None, scales_per_octave=None)
if fit_anchors:
    anchors = from_fit("anchors", anchors, short_side=view["short_side"])

model = dict(
    backbone=dict(init_cfg=dict(checkpoint="hf://timm/resnet50.tv_in1k")),
    bbox_head=dict(anchor_generator=anchors),
    # Where most animals are unmarked, only the ground beside a marked one is background.
    train_cfg=dict(assigner=dict(neg_iou_thr=0.4 if from_fit("exhaustive", True) else (0.01, 0.4))),
    test_cfg=dict(score_thr=0.01, max_per_img=300),
)
