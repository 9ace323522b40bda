"""What a review has established about a scan. The report and all records are made from this."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from mmhandfish.annotations import BOX, POSITION, Annotations
from mmhandfish.results.scan import Scan

MARKS = ["image", "label", "x", "y", *BOX, "score", "verdict", "sighting", "id", "key", "decided", "reviewer"]


@dataclass
class Findings:
    """A scan with its verdicts.

    Attributes:
        marks: One row of MARKS for each decided detection and each added animal, in the scan's frames. A bare point
            has NaN for a box, and an added animal for a `score`. `verdict` is "yes", "no" or "unsure". Rows that are
            one animal share a `sighting`. `id` is the scan's detection, or 0. `key` is text that stays the same when
            the class or box is edited, and `decided` is the time of the first decision, in ISO 8601.
        searched: The frames in which a person has marked every animal.
    """

    scan: Scan
    marks: pd.DataFrame = field(default_factory=pd.DataFrame)
    searched: Collection[str] = ()

    def __post_init__(self) -> None:
        marks = self.marks.reindex(columns=MARKS).reset_index(drop=True).fillna({"sighting": 0, "id": 0})
        kinds = dict.fromkeys(MARKS, "str") | dict.fromkeys(["x", "y", *BOX, "score"], float)
        self.marks = marks.astype(kinds | {"sighting": int, "id": int})

    def judged(self, verdict: str) -> pd.DataFrame:
        """The marks with this verdict, and all columns of their frames, by sighting and each one's best first.

        `start` and `end` are the first and last `seconds` of the sighting in its video.
        """
        marks = self.marks[self.marks["verdict"] == verdict].join(self.scan.frames, on="image")
        marks = marks.sort_values(["sighting", "score"], ascending=[True, False], ignore_index=True)
        seconds = marks.groupby(["sighting", "video"])["seconds"]
        origin = marks["score"].isna().map({True: "added", False: "scan"}).astype("str")
        return marks.assign(origin=origin, start=seconds.transform("min"), end=seconds.transform("max"))

    @cached_property
    def animals(self) -> pd.DataFrame:
        """The confirmed and added animals as `judged` gives them: a row for each animal and frame."""
        return self.judged("yes")

    @cached_property
    def sightings(self) -> pd.DataFrame:
        """The best row of each of the `animals`."""
        return self.animals.drop_duplicates("sighting", ignore_index=True)

    @cached_property
    def classes(self) -> list[str]:
        """The scan's classes, then those that the review added."""
        return list(dict.fromkeys([*self.scan.classes, *sorted(self.animals["label"].unique())]))

    @cached_property
    def frames(self) -> pd.DataFrame:
        """The scan's frames, with the numbers of `confirmed` and `unsure` animals in each.

        `searched` is true for those that were searched in full, and `finished` if no animal in them is unsure either.
        """
        frames = self.scan.frames

        def count(verdict: str) -> pd.Series:
            images = self.marks.loc[self.marks["verdict"] == verdict, "image"]
            return images.value_counts().reindex(frames.index, fill_value=0)

        searched = frames.index.isin(list(self.searched))
        frames = frames.assign(searched=searched, confirmed=count("yes"), unsure=count("unsure"))
        return frames.assign(finished=frames["searched"] & (frames["unsure"] == 0))

    def annotations(self) -> Annotations:
        """The confirmed animals, in their frames and the finished ones."""
        frames = self.frames
        frames = frames.loc[frames["finished"] | (frames["confirmed"] > 0), ["width", "height", *POSITION, "finished"]]
        extra = [{"sighting": number} for number in self.animals["sighting"].tolist()]
        return Annotations.from_rows(
            self.animals[["image", "label", "x", "y", *BOX]].assign(extra=extra),
            frames.reset_index(),
            source=self.scan.source,
            images=self.scan.images,
            classes=self.classes,
            finished=False,
        )

    def summary(self) -> str:
        """Such as "Confirmed: 1 animal in 8 frames. Unsure: 2. Frames searched in full: 0"."""
        animals, frames = len(self.sightings), self.animals["image"].nunique()
        unsure = self.marks.loc[self.marks["verdict"] == "unsure", "sighting"].nunique()
        return (
            f"Confirmed: {counted(animals, 'animal')} in {counted(frames, 'frame')}. Unsure: {unsure:,}. "
            f"Frames searched in full: {len(self.searched):,}"
        )


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"
