"""About how many more frames a narrower interval, or a given recall, would take."""

from collections.abc import Sequence

import numpy as np

from mmhandfish.counting.count import RecallWork, Total, Work
from mmhandfish.counting.interval import Finds, Sample


def work_left(sample: Sample, finds: Finds, total: Total, unsearched: int, recalls: Sequence[float]) -> Work:
    """Project the count as more frames are drawn and searched, if they are like those so far."""
    assert total.estimate is not None and total.high is not None
    more = np.unique(np.append(0, np.geomspace(1, unsearched, 100).round())).astype(int)
    left = 1 - more / unsearched

    # Each new animal in the sample stands for unknown ones in frames about as likely as its own.
    stands_for = sample.weights * finds.new / sample.chances
    missed = left[:, None] ** (sample.chances * sample.among) @ stands_for / (stands_for.sum() or 1)
    found = total.estimate - (total.estimate - total.found) * missed

    precisions = (1 + more[:-1] / len(finds.new)) / left[:-1]
    centre = sample.estimate(finds)

    def margins(ends: list[float]) -> np.ndarray:
        """The distance of an end from the estimate, over what it is now. It is 0 once every frame is searched."""
        distances = np.abs(np.append(ends, centre) - centre)
        return distances / (distances[0] or 1)

    low = total.estimate - (total.estimate - total.low) * margins([sample.low(finds, p) for p in precisions])
    high = total.estimate + (total.high - total.estimate) * margins([sample.high(finds, p) for p in precisions])

    def first(reached: np.ndarray) -> int:
        """Rounded to two digits."""
        return min(int(float(f"{more[reached.argmax()]:.2g}")), unsearched)

    return Work(
        first(high - np.maximum(low, found) <= (total.high - total.low) / 2),
        [RecallWork(share, first(found >= share * total.estimate), first(found >= share * high)) for share in recalls],
    )
