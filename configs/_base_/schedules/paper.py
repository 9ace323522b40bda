# 40 "epochs" of 1000 images. With N processes, tools/train.py divides the iterations and the warm-up by N and
# multiplies the rate by N, so the same images are seen.
train_cfg = dict(type="IterBasedTrainLoop", max_iters=40_000)
param_scheduler = dict(
    type="WarmupDecayLR",
    by_epoch=False,
    warmup_iters=1000,
    start_factor=0.001,
    milestones=[0.9, 0.95, 0.995],
    gamma=0.1,
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.001, momentum=0.9, weight_decay=0.0005),
    # Ours, as in MMDetection: a batch of one image with hardly any positive makes the focal loss spike.
    clip_grad=dict(max_norm=35),
)
