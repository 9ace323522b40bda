_base_ = ["../datasets/loaders.py", "../runtime.py"]

from mmhandfish.utils.config import setting

# The classes are those of the training file: the 13 of ImageCLEFcoral, or your own.
images = setting("images", "data/coral/images")
novel_file = setting("novel_file", "data/coral/train.json")
test_file = setting("test_file", "data/coral/val.json")
recipe = dict(pretrain="self")

dataset = dict(type="SurveyDataset", data_prefix=dict(img=images))
train_dataloader = dict(batch_size=2, dataset=dict(dataset, ann_file=novel_file))
test_dataloader = dict(dataset=dict(dataset, ann_file=test_file, test_mode=True))

# Ours: the paper gives only RetinaNet's 35 epochs, which it thinks too few.
amp = "auto"
train_cfg = dict(type="IterBasedTrainLoop", max_iters=20_000)
param_scheduler = dict(type="WarmupDecayLR", by_epoch=False, warmup_iters=500)
auto_scale_lr = dict(enable=False, base_batch_size=2)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=0.0003, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2))),
    clip_grad=dict(max_norm=35),
)
custom_hooks = [dict(type="ResetHeadHook")]
