"""The scale at which a detector sees frames, chosen from the sizes of the animals."""

from dataclasses import replace

import numpy as np

from mmhandfish.annotations import Annotations
from mmhandfish.datasets.trusted_points import trust_points
from mmhandfish.detections.view import FrameView

MAX_ENLARGEMENT = 2
ENOUGH = 2 / 3  # of `animal_size`: enlarging adds no detail, so it stops once animals are this large


def view_for(annotations: Annotations, animal_size: float) -> FrameView:
    """The scale at which the median animal is `animal_size` px across, or less if it has fewer pixels than that.

    It follows the altitude if most frames have one, and that makes the animals' sizes more alike.
    """
    rows = trust_points(annotations)
    frames = annotations.frames.loc[rows["image"]]
    sides = frames[["width", "height"]].min(axis=1).to_numpy(float)
    shares = np.sqrt((rows["x2"] - rows["x1"]) * (rows["y2"] - rows["y1"])).to_numpy().clip(1) / sides
    altitudes, view = frames["altitude"].to_numpy(float), FrameView()
    if np.mean(altitudes > 0) > 0.5:
        by_altitude = FrameView(altitude=float(np.median(altitudes[altitudes > 0])))
        corrected = shares * [by_altitude.zoom(altitude) for altitude in altitudes]
        if np.log(corrected).std() <= np.log(shares).std():
            view, shares = by_altitude, corrected
    weights = np.array([(extra or {}).get("quality", 1.0) for extra in rows["extra"]]) + 0.01
    usual = np.quantile(shares, 0.5, weights=weights, method="inverted_cdf")  # so that wrong outlines count little
    enlarged = np.clip(ENOUGH * animal_size / usual, np.median(sides), MAX_ENLARGEMENT * np.median(sides))
    return replace(view, short_side=round(min(animal_size / usual, enlarged)))
