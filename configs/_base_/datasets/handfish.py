_base_ = "loaders.py"

from mmhandfish.utils.config import setting

# The layout is in data/README.md.
images = setting("images", "data/handfish/images")
base_file = setting("base_file", "data/handfish/base.json")  # None if there are no common species
novel_file = setting("novel_file", "data/handfish/novel_50.json")
test_file = setting("test_file", "data/handfish/test.json")

base_set = dict(type="SurveyDataset", ann_file=base_file, data_prefix=dict(img=images))
novel_set = dict(base_set, ann_file=novel_file)
test_set = dict(base_set, ann_file=test_file, test_mode=True)
