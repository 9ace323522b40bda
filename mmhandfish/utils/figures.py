"""Save a Matplotlib figure for a paper."""

from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure


def save_figure(figure: Figure, path: Path, **options: Any) -> None:
    """The format is that of the path's suffix, and `options` are those of `savefig`."""
    drawn = BytesIO()  # the PDF writer would hide a full disk behind an error of its own
    with rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3
        figure.savefig(drawn, format=path.suffix[1:], **options)
    path.write_bytes(drawn.getvalue())
