_base_ = "crops.py"

train_dataloader = dict(dataset=dict(_base_.base_set, pipeline=[_base_.load_cached, _base_.crop, *_base_.finish]))
test_dataloader = dict(dataset=dict(_base_.test_dataset, ann_file=_base_.base_file))
train_cfg = dict(type="IterBasedTrainLoop", max_iters=200)
