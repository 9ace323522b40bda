_base_ = ["../_base_/models/resnet18.py", "../_base_/stages/crops_finetune.py"]

from mmhandfish.utils.config import from_fit

model = dict(crop=_base_.crop["size"])
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2))))
recipe = dict(pretrain="crops/resnet18_pretrain.py")
load_from = from_fit("pretrained", "work_dirs/resnet18_pretrain/model.safetensors" if _base_.base_file else None)
