# A short schedule on crops, with which a paper's detector on ResNet-18 can be trained without a GPU.
# Given base classes, `fit` first trains it on those, and then fine-tunes it as the handfish paper does.
_base_ = ["../datasets/handfish.py", "../runtime.py"]

from mmhandfish.utils.config import from_fit, setting

few_shot = bool(_base_.base_file)
recipe = dict(pretrain="self", outlines=few_shot)

animal_size = setting("animal_size", 72 if few_shot else 48)
view = setting("view", from_fit("scale", dict(short_side=640), animal_size=animal_size))
crop = setting(
    "crop",
    dict(
        type="AnimalCrop",
        size=160,
        around_animal=0.75,
        zoom=2,
        stretch=1.4,
        turn=0.5 if few_shot else 0,
        animal_size=56,
        by_class=True,
    ),
)

load = dict(type="LoadSurveySample", view=view)
cropped = [dict(load, cache=True), crop]
copy_paste = setting(
    "copy_paste",
    dict(
        type="TwoWayCopyPaste",
        base=dict(_base_.base_set, pipeline=cropped),
        novel_mask=None,
        base_mask="outline" if few_shot else None,
        min_crop=1.0,
        max_pasted=2,
    ),
)
train_pipeline = [*cropped, copy_paste, dict(type="WaterJitter"), dict(type="PackSurveyInputs")]
# A short run learns the classes in the order of their counts, so frames with a scarce one are shown more often.
train_set = dict(
    type="ClassBalancedDataset", oversample_thr=0.5, dataset=dict(_base_.novel_set, pipeline=train_pipeline)
)
if few_shot:
    train_set["dataset"]["trust_points"] = True
train_dataloader = dict(batch_size=16, collate_fn=dict(type="collate_crops"), dataset=train_set)
test_dataloader = dict(dataset=dict(_base_.test_set, pipeline=[load, _base_.pack_test]))

amp = "auto"
train_cfg = dict(type="IterBasedTrainLoop", max_iters=300 if few_shot else 2400)
param_scheduler = dict(type="WarmupDecayLR", by_epoch=False, warmup_iters=100)
optim_wrapper = dict(
    type="OptimWrapper",
    constructor="FewGroupsConstructor",
    optimizer=dict(type="AdamW", lr=0.001, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.3))),
    clip_grad=dict(max_norm=10),
)
default_hooks = dict(checkpoint=dict(interval=500))
# With the paper's three frozen stages, so short a run learns next to nothing.
custom_hooks = [dict(type="FreezeBackboneHook", stages=1), dict(type="ResetHeadHook")] if few_shot else []

# The backbone's statistics follow these frames, which are unlike ImageNet's. A frozen stem saves time.
resnet18 = dict(depth=18, frozen_stages=0, norm_eval=False, init_cfg=dict(checkpoint="hf://timm/resnet18.tv_in1k"))
narrow_fpn = dict(in_channels=[64, 128, 256, 512], out_channels=128)
narrow_head = dict(in_channels=128, feat_channels=128, stacked_convs=2)
