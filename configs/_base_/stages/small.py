# One short stage on crops, in which a paper's detector on ResNet-18 can be trained without a GPU.
_base_ = ["../datasets/handfish.py", "../runtime.py"]

from mmhandfish.utils.config import from_fit, setting

animal_size = setting("animal_size", 48)
view = setting("view", from_fit("scale", dict(short_side=640), animal_size=animal_size))
crop = setting("crop", dict(type="AnimalCrop", size=192, around_animal=0.8, zoom=1.8, stretch=1.4, turn=0.0))

load = dict(type="LoadSurveySample", view=view)
train_pipeline = [dict(load, cache=True), crop, dict(type="WaterJitter"), dict(type="PackSurveyInputs")]
# A short run learns the classes in the order of their counts, so frames with a scarce one are shown more often.
train_set = dict(
    type="ClassBalancedDataset", oversample_thr=0.5, dataset=dict(_base_.novel_set, pipeline=train_pipeline)
)
train_dataloader = dict(batch_size=12, dataset=train_set)
test_dataloader = dict(dataset=dict(_base_.test_set, pipeline=[load, _base_.pack_test]))

amp = "auto"
train_cfg = dict(type="IterBasedTrainLoop", max_iters=6000)
param_scheduler = dict(type="WarmupDecayLR", by_epoch=False, warmup_iters=100)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=0.001, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.3))),
    clip_grad=dict(max_norm=10),
)
default_hooks = dict(checkpoint=dict(interval=500))

# The backbone's statistics follow these frames, which are unlike ImageNet's.
resnet18 = dict(depth=18, frozen_stages=-1, norm_eval=False, init_cfg=dict(checkpoint="hf://timm/resnet18.tv_in1k"))
narrow_fpn = dict(in_channels=[64, 128, 256, 512], out_channels=128)
narrow_head = dict(in_channels=128, feat_channels=128, stacked_convs=2)
