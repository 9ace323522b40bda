"""What a reader hands over."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd


@dataclass
class Reading:
    """A file's content, before its images are matched.

    Attributes:
        rows: `row`, `image` (as the source names it) and `label`, with whichever other columns of `Annotations.rows`
            and `Annotations.frames` the source has. `url` is a second name for the image. `problem` is "" or why the
            row cannot be used.
        frames: Images that the source lists apart from its rows: `row`, `image` and columns of `Annotations.frames`.
        units: "fractions" of the image, or "stated" if the image spans the source's own `width` and `height`.
        classes: The source's own list, if it has one.
    """

    format: str
    rows: pd.DataFrame
    frames: pd.DataFrame | None = None
    units: Literal["pixels", "fractions", "stated"] = "pixels"
    exhaustive: bool = True
    classes: list[str] | None = None
    info: dict[str, Any] = field(default_factory=dict)
