# The first nine blocks of DINOv2-small, with one level of stride 14.
_base_ = "one_level_fcos.py"

model = dict(
    backbone=dict(
        type="WindowedViT",
        window=16,
        overlap=False,
        out_indices=[4, 6, 8],
        frozen_stages=5,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/vit_small_patch14_reg4_dinov2.lvd142m"),
    ),
    neck=dict(in_channels=[1152]),
    bbox_head=dict(strides=[14]),
    look_space=dict(size=64),
)
