_base_ = ["../datasets/handfish.py", "../runtime.py"]

from mmhandfish.utils.config import from_fit, setting

animal_size = setting("animal_size", 48)  # `fit` scales frames so that the median novel animal is this many px across
view = setting("view", from_fit("scale", dict(short_side=1000), animal_size=animal_size))
crop = setting("crop", dict(type="AnimalCrop", size=140, around_animal=0.85, stretch=1.5, animal_size=animal_size))

load = dict(type="LoadSurveySample", view=view)
load_cached = dict(load, cache=True)
finish = [dict(type="WaterJitter"), dict(type="PackSurveyInputs")]
base_crops = dict(_base_.base_set, pipeline=[load_cached, dict(crop, around_animal=0.3)])
test_dataset = dict(_base_.test_set, pipeline=[load, _base_.pack_test])

amp = "auto"
train_dataloader = dict(batch_size=32 if from_fit("on_gpu", False) else 8, collate_fn=dict(type="collate_crops"))
param_scheduler = dict(type="WarmupDecayLR", by_epoch=False, warmup_iters=100)
optim_wrapper = dict(
    type="OptimWrapper",
    constructor="FewGroupsConstructor",
    optimizer=dict(type="AdamW", lr=0.0015, betas=(0.9, 0.99), weight_decay=0.05, fused=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.05))),
    clip_grad=dict(max_norm=5),
)
default_hooks = dict(logger=dict(interval=20), checkpoint=dict(interval=200))
