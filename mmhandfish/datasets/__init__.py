"""The registered dataset and transforms."""

import contextlib
import io
import warnings

# MMDetection tells of two optional packages that we do not use.
with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
    warnings.filterwarnings("ignore", "faster_coco_eval is not installed")
    import mmdet.datasets
    import mmdet.evaluation  # noqa: F401
