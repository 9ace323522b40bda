_base_ = ["../_base_/models/dinov2.py", "../_base_/stages/crops_finetune.py"]

from mmhandfish.utils.config import from_fit

model = dict(crop=_base_.crop["size"])
recipe = dict(pretrain="crops/dinov2_pretrain.py")
load_from = from_fit("pretrained", "work_dirs/dinov2_pretrain/model.safetensors" if _base_.base_file else None)
