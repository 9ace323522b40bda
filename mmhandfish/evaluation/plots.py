"""The plots of an evaluation."""

import numpy as np
from matplotlib.figure import Figure

from mmhandfish.evaluation.effort import review_curve
from mmhandfish.evaluation.metrics import RECALLS, operating_points, precision_curve
from mmhandfish.evaluation.pairing import Pairing
from mmhandfish.evaluation.result import Evaluation


def plot(pairing: Pairing, result: Evaluation) -> Figure:
    """Precision against recall, both against the threshold, and animals found against frames reviewed."""
    figure = Figure(figsize=(14, 4.6), layout="constrained")
    curves, sweep, review = figure.subplots(1, 3)

    for scores in result.classes:
        matches = pairing.of_class(pairing.classes.index(scores.name)).matches[:, 0]
        name = scores.name.replace("$", r"\$")
        curves.plot(100 * RECALLS, precision_curve(matches, scores.animals), label=f"{scores.ap50:.1f}  {name}")
    curves.set(title=f"AP50 {result.ap50:.1f}", xlabel="Recall (%)", ylabel="Precision (%)", xlim=(0, 100))

    points = [point for point in operating_points(pairing, np.linspace(0, 1, 201)) if point.detections]
    for measure in ("Precision", "Recall", "F1"):
        sweep.plot([p.threshold for p in points], [getattr(p, measure.lower()) for p in points], label=measure)
    sweep.axvline(result.threshold, color="grey", linestyle=":", label="Threshold used")
    sweep.set(title="Choosing a threshold", xlabel="Score threshold", ylabel="%", xlim=(0, 1))

    animals, best = pairing.per_frame()
    _, frames, found = review_curve(animals, best)
    ideal = np.cumsum(np.sort(animals)[::-1])
    review.plot([0, *frames], 100 * np.append(0, found) / animals.sum(), label="By score")
    review.plot(100 * np.append(0, ideal) / animals.sum(), color="grey", linestyle=":", label="Best possible")
    review.plot([0, len(best)], [0, 100], color="grey", linestyle="--", label="In random order")
    review.set(title="Review effort", xlabel="Frames looked at", ylabel="Animals found (%)", xlim=(0, len(best)))

    for axes in (curves, sweep, review):
        axes.set_ylim(0, 102)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure
