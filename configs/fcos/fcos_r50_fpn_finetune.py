_base_ = ["../_base_/models/fcos_r50_fpn.py", "../_base_/stages/paper_finetune.py"]

load_from = "work_dirs/fcos_r50_fpn_pretrain/model.safetensors"
