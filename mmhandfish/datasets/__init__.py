"""The registered dataset and transforms."""

import contextlib
import io

with contextlib.redirect_stdout(io.StringIO()):  # it prints a notice about an optional data service
    import mmdet.datasets  # noqa: F401
