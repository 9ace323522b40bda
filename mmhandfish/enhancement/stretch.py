"""The contrast stretch that both methods use."""

import numpy as np

FLAT = 1e-4  # a smaller spread is rounding noise, which must not be stretched


def stretch(values: np.ndarray) -> bool:
    """Map the 1st and 99th percentiles to 0 and 1 and clip, in place. Flat values are left alone and give False."""
    ranks = [round(share * (values.size - 1)) for share in (0.01, 0.99)]
    low, high = np.sort(values, axis=None)[ranks]  # NumPy's vectorised sort beats np.percentile's partitions
    if high - low <= FLAT:
        return False
    values -= low
    values /= high - low
    values.clip(0, 1, out=values)
    return True
