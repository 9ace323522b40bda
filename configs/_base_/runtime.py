default_scope = "mmdet"
custom_imports = dict(imports=["mmhandfish.modules"])

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    # Two are kept, because MMEngine deletes the oldest before it writes the next.
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=1000, max_keep_ckpts=2),
)
log_processor = dict(type="LogProcessor", window_size=50, by_epoch=False)
env_cfg = dict(dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0, diff_rank_seed=True)
load_from = None
resume = False
