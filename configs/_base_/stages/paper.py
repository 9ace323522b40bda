_base_ = ["../datasets/handfish.py", "../schedules/paper.py", "../runtime.py"]

from mmhandfish.utils.config import setting

view = setting("view", dict(short_side=1000))

load = dict(type="LoadSurveySample", view=view)
load_tile = dict(load, type="LoadSurveyTile")
base_dataset = dict(_base_.base_set, pipeline=[load_tile])
novel_dataset = dict(_base_.novel_set, pipeline=[load_tile])
test_dataset = dict(_base_.test_set, pipeline=[load, _base_.pack_test])
