_base_ = ["../_base_/models/yolov3_r50.py", "../_base_/stages/small.py"]

model = dict(
    backbone=_base_.resnet18,
    neck=dict(in_channels=[512, 256, 128], out_channels=[128, 64, 64]),
    bbox_head=dict(in_channels=[128, 64, 64], out_channels=[256, 128, 128]),
)
