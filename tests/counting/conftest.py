import numpy as np
import pandas as pd
import pytest

from mmhandfish.counting import Draw, Tally


@pytest.fixture
def tally():
    """A review of frames "0" to "n-1", or of the given names.

    Each animal is (frame, after_draws), or (frame, after_draws, sighting, label). `drawn` frames had even chances.
    """

    def make(frames, animals=(), drawn=(), searched=None, unsure=(), **columns):
        names = [str(number) for number in range(frames)] if isinstance(frames, int) else frames
        left = len(names) - np.arange(len(drawn))
        draws = [Draw(names[frame], 1 / n, 1 / n, n, len(names)) for frame, n in zip(drawn, left.tolist(), strict=True)]
        rows = [
            (names[frame], after, *(more or (-1 - row, "fish"))) for row, (frame, after, *more) in enumerate(animals)
        ]
        table = pd.DataFrame(rows, columns=["image", "after_draws", "sighting", "label"])
        done = np.isin(range(len(names)), list(drawn if searched is None else searched))
        return Tally(
            sorted({"fish", *table["label"]}),
            pd.DataFrame({"searched": done, "width": 400, "height": 300, **columns}, names),
            table,
            pd.DataFrame({"image": [names[frame] for frame in unsure], "label": "fish"}),
            draws,
        )

    return make
