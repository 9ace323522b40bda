_base_ = "crops.py"

from mmhandfish.utils.config import from_fit, setting

recipe = dict(
    same=["model", "view", "crop"],
    outlines=bool(_base_.base_file),  # only pasting needs them
    partial_frames=True,
    base_limit=300,
    draft=0.35,
    adapt=0.2,
)

# Each is as likely as another. A review's rejected boxes are of both kinds below, so they count three times.
backgrounds = [_base_.base_crops] if _base_.base_file else []
backgrounds += [dict(_base_.base_crops, **found) for found in from_fit("negative_sets", [])]
backgrounds += [dict(_base_.base_crops, **found) for found in from_fit("mistake_sets", [])] * 2
negatives = setting("negatives", dict(type="RandomNegative", datasets=backgrounds, prob=0.4))
copy_paste = setting(
    "copy_paste",
    dict(
        type="TwoWayCopyPaste",
        base=_base_.base_crops,
        novel_mask="outline" if _base_.base_file else None,
        base_mask="outline" if _base_.base_file else None,
        prob=0.4,
        min_crop=1.0,
        max_pasted=2,
    ),
)

novel_crops = dict(
    _base_.novel_set,
    trust_points=True,
    filter_cfg=dict(filter_empty_gt=True),
    pipeline=[_base_.load_cached, dict(_base_.crop, by_class=True), negatives, copy_paste, *_base_.finish],
)
confirmed = [dict(novel_crops, **found) for found in from_fit("confirmed_sets", [])]

if len(from_fit("classes", [])) > 1:  # frames with a scarce class are shown more often
    novel_crops = dict(type="ClassBalancedDataset", oversample_thr=0.5, dataset=novel_crops)

train_dataloader = dict(
    dataset=dict(type="ConcatDataset", datasets=[novel_crops, *confirmed]) if confirmed else novel_crops
)
test_dataloader = dict(dataset=_base_.test_dataset)
train_cfg = dict(type="IterBasedTrainLoop", max_iters=from_fit("iterations", 1600, each=1.5, least=1600, most=8000))
custom_hooks = [dict(type="ResetHeadHook", layers=["bbox_head.conv_cls"])]
