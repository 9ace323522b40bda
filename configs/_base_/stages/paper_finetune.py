_base_ = "paper.py"

from mmhandfish.utils.config import setting

# The paper's best setting. Its other rows: novel_mask="box" or "outline", and both None.
copy_paste = setting(
    "copy_paste",
    dict(
        type="TwoWayCopyPaste",
        base=_base_.base_dataset,
        novel_mask=None,
        base_mask="outline" if _base_.base_file else None,
    ),
)
recipe = dict(same=["model", "view"], outlines=bool(copy_paste["base_mask"] or copy_paste["novel_mask"]))

train_dataloader = dict(
    dataset=dict(_base_.novel_dataset, pipeline=[_base_.load_tile, copy_paste, *_base_.flips, _base_.pack])
)
test_dataloader = dict(dataset=_base_.test_dataset)
optim_wrapper = dict(optimizer=dict(lr=0.0005))
custom_hooks = [dict(type="FreezeBackboneHook", stages=3), dict(type="ResetHeadHook")]
