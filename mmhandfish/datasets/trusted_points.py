"""Where an outline is poor, the click is still right."""

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.labelling.quality import POOR_QUALITY


def trust_points(annotations: Annotations) -> pd.DataFrame:
    """The rows, with each doubtful box replaced by a square of its class's usual size around the point.

    A model's box is doubtful if its outline is poor: such a failure is often the whole rock that the animal sits on,
    and would teach that rocks are animals. People's boxes are never changed.
    """
    rows = annotations.rows.copy()
    frames = annotations.frames.loc[rows["image"], ["width", "height"]].to_numpy(float)
    quality = np.array([(extra or {}).get("quality", 1.0) for extra in rows["extra"]])
    share = np.sqrt((rows["x2"] - rows["x1"]) * (rows["y2"] - rows["y1"])) / frames.min(axis=1)
    usual = share.where(quality >= POOR_QUALITY).groupby(rows["label"]).transform("median").to_numpy()
    modelled = np.array([bool((extra or {}).get("box_from_point")) for extra in rows["extra"]])
    doubtful = modelled & (quality < POOR_QUALITY) & ~np.isnan(usual)

    points, half = rows[["x", "y"]].to_numpy(float), (usual * frames.min(axis=1) / 2)[:, None]
    rows.loc[doubtful, BOX] = np.hstack([points - half, points + half]).clip(0, np.tile(frames, 2))[doubtful]
    rows.loc[doubtful, "outline"] = None
    rows.loc[doubtful, "extra"] = rows["extra"][doubtful].map(lambda extra: extra | {"quality": 0.0})
    return rows
