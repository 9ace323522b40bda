_base_ = ["../_base_/models/yolov3_r50.py", "../_base_/stages/coral.py"]

from mmhandfish.utils.config import setting

view = setting("view", dict(short_side=None, enhancement=None, tile=608, overlap=152))
train_pipeline = [dict(type="LoadSurveyTile", view=view), *_base_.flips, _base_.pack]
train_dataloader = dict(batch_size=4, dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=[dict(type="LoadSurveySample", view=view), _base_.pack_test]))
