_base_ = ["../_base_/models/faster-rcnn_r50_fpn.py", "../_base_/stages/paper_finetune.py"]

from mmhandfish.utils.config import from_fit

recipe = dict(pretrain="faster_rcnn/faster-rcnn_r50_fpn_pretrain.py")
load_from = from_fit(
    "pretrained", "work_dirs/faster-rcnn_r50_fpn_pretrain/model.safetensors" if _base_.base_file else None
)
