"""What a reader hands over."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from mmhandfish.utils.errors import InputError


@dataclass
class Reading:
    """A file's content, before its images are matched.

    Attributes:
        rows: `row`, `image` (as the source names it) and `label`, with whichever other columns of `Annotations.rows`
            and `Annotations.frames` the source has. `url` is a second name for the image. `problem` is "" or why the
            row cannot be used.
        frames: Images that the source lists apart from its rows: `row`, `image` and columns of `Annotations.frames`.
        units: "fractions" of the image, or "stated" if the image spans the source's own `width` and `height`.
        sampled: Whether these are sample points; None if the format is used for both kinds of survey.
        classes: The source's own list, if it has one.
    """

    format: str
    rows: pd.DataFrame
    frames: pd.DataFrame | None = None
    units: Literal["pixels", "fractions", "stated"] = "pixels"
    sampled: bool | None = False
    classes: list[str] | None = None
    info: dict[str, Any] = field(default_factory=dict)


@contextmanager
def record(path: Path, name: str) -> Iterator[None]:
    """Report a part of a JSON or YAML document that does not have the structure that its reader expects."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: {name} has no {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{path}: {name} is malformed: {error}") from None
