"""What a review holds, as far as a count needs it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmhandfish.counting.sampling import Draw


@dataclass(frozen=True)
class Tally:
    """What a review has found, and where it has looked.

    Attributes:
        frames: Every scanned frame, indexed by name: `searched` (in full), `width`, `height`, and perhaps `altitude`
            and `deployment`.
        animals: A row for each confirmed animal in each frame: `image`, `label`, `sighting`, which the rows of one
            individual share, and `after_draws`, the number of `draws` that had been made when it was first confirmed.
        unsure: `image` and `label` of each detection with that verdict.
        draws: All that were ever made, in order.
    """

    classes: list[str]
    frames: pd.DataFrame
    animals: pd.DataFrame
    unsure: pd.DataFrame
    draws: list[Draw]

    def usable_draws(self) -> tuple[np.ndarray, list[str]]:
        """The numbers of the draws that make a random sample of this scan, and notes on the others."""
        rows = self.frames.index.get_indexer([draw.image for draw in self.draws])
        current = np.flatnonzero((rows >= 0) & np.array([draw.frames == len(self.frames) for draw in self.draws], bool))
        done = self.frames["searched"].to_numpy(bool)[rows[current]]
        usable = int(done.cumprod().sum())  # Skipping a frame is a choice, after which the sample is no longer random.
        notes = []
        if stale := len(self.draws) - len(current):
            notes.append(f"{stale:,} frames were drawn when the scan had other frames, and are not part of the sample.")
        if waiting := int(done.sum()) - usable:
            skipped = self.draws[current[usable]].image
            notes.append(f"Finish {skipped}, and the {waiting:,} searched frames drawn after it will count.")
        return current[:usable], notes
