_base_ = []

from mmhandfish.utils.config import from_fit

flips = [dict(type="RandomFlip", prob=0.5, direction=direction) for direction in ("horizontal", "vertical")]
pack = dict(type="PackDetInputs")
pack_test = dict(type="PackDetInputs", meta_keys=["img_path", "ori_shape", "img_shape", "scale_factor", "instances"])

train_dataloader = dict(batch_size=1, num_workers=from_fit("workers", 2), sampler=dict(type="InfiniteSampler"))
test_dataloader = dict(
    batch_size=1, num_workers=from_fit("workers", 2), sampler=dict(type="DefaultSampler", shuffle=False)
)
test_evaluator = dict(type="SurveyMetric")
test_cfg = dict(type="TestLoop")
