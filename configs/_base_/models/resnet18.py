# The first three stages of ResNet-18, with one level of stride 16.
_base_ = "one_level_fcos.py"

model = dict(
    backbone=dict(
        type="ResNet",
        depth=18,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(2,),
        frozen_stages=1,
        norm_eval=True,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet18.tv_in1k"),
    ),
    neck=dict(in_channels=[256]),
    bbox_head=dict(strides=[16]),
    promising=None,  # looking again is more accurate, but takes several times as long
    min_score=0.04,
)
