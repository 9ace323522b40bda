# A first detector from a few clicks: nine frozen blocks of DINOv2-small, and a head that is solved in closed form.
_base_ = ["../_base_/models/dinov2.py", "../_base_/stages/crops.py"]

from mmhandfish.utils.config import from_fit

recipe = dict(partial_frames=True, base_limit=20)
model = dict(
    backbone=dict(out_indices=[6, 8], frozen_stages=9),
    neck=None,
    bbox_head=dict(type="DiscriminantHead", in_channels=768),
    crop=_base_.crop["size"],
    promising=0.08,
    min_score=0.008,
    test_cfg=dict(score_thr=0.005),
)

backgrounds = [dict(_base_.base_crops, **found) for found in from_fit("negative_sets", [])]
negatives = dict(type="RandomNegative", datasets=backgrounds, prob=0.25)
clicked = dict(
    _base_.novel_set,
    trust_points=True,
    filter_cfg=dict(filter_empty_gt=True),
    pipeline=[_base_.load_cached, dict(_base_.crop, around_animal=0.6), negatives, *_base_.finish],
)
confirmed = [dict(clicked, **found) for found in from_fit("confirmed_sets", [])]

train_dataloader = dict(batch_size=16, dataset=dict(type="ConcatDataset", datasets=[clicked, *confirmed]))
test_dataloader = dict(dataset=_base_.test_dataset)
train_cfg = dict(type="IterBasedTrainLoop", max_iters=30)
optim_wrapper = dict(optimizer=dict(lr=0.02))
default_hooks = dict(logger=dict(interval=5))
