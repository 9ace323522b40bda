# `--cfg-options` on these names reaches every place that uses them. The layout is in data/README.md.
images = "data/handfish/images"
base_file = "data/handfish/base.json"
novel_file = "data/handfish/novel_50.json"
test_file = "data/handfish/test.json"
view = dict(short_side=1000)

load = dict(type="LoadSurveySample", view=view)
base_dataset = dict(type="SurveyDataset", ann_file=base_file, data_prefix=dict(img=images), pipeline=[load])
novel_dataset = dict(base_dataset, ann_file=novel_file)
pack_test = dict(type="PackDetInputs", meta_keys=["img_path", "ori_shape", "img_shape", "scale_factor", "instances"])
test_dataset = dict(base_dataset, ann_file=test_file, test_mode=True, pipeline=[load, pack_test])
flips = [dict(type="RandomFlip", prob=0.5, direction=direction) for direction in ("horizontal", "vertical")]
pack = dict(type="PackDetInputs")

train_dataloader = dict(batch_size=1, num_workers=2, sampler=dict(type="InfiniteSampler"))
test_dataloader = dict(batch_size=1, num_workers=2, sampler=dict(type="DefaultSampler", shuffle=False))
test_evaluator = dict(type="SurveyMetric")
test_cfg = dict(type="TestLoop")
