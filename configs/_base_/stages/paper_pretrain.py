_base_ = "paper.py"

train_dataloader = dict(dataset=dict(_base_.base_dataset, pipeline=[_base_.load_tile, *_base_.flips, _base_.pack]))
# The base classes have no test set, so testing shows how well their own images were learnt.
test_dataloader = dict(dataset=dict(_base_.test_dataset, ann_file=_base_.base_file))
