"""A count as a figure."""

from matplotlib.figure import Figure

from mmhandfish.counting.count import Count


def plot(count: Count) -> Figure:
    """The animals found and estimated, with 95% intervals, for each class and dive."""
    figure = Figure(figsize=(7, 1 + 0.25 * len(count.rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(count.rows):
        axes.plot(row.animals.found, place, "o")
        if row.animals.high is not None:
            axes.plot([row.animals.low, row.animals.high], [place, place])
    return figure
