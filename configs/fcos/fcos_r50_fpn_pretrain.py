_base_ = ["../_base_/models/fcos_r50_fpn.py", "../_base_/stages/paper_pretrain.py"]
