"""The two HTML reports of a scan, which follow its review.

The owner's names the frames, and coarsens positions unless the scan was asked for exact ones. The one for sharing
also leaves out what would let a reader look the positions up: all names, times and the track.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish import __version__
from mmhandfish.annotations import BOX
from mmhandfish.results.findings import Findings
from mmhandfish.results.report_map import sightings_map
from mmhandfish.results.scan import Scan
from mmhandfish.results.writers import records
from mmhandfish.utils.drawing import close_up
from mmhandfish.utils.images import read_image
from mmhandfish.utils.pages import render
from mmhandfish.utils.parallel import ahead
from mmhandfish.utils.sensor import demosaicing

REPORT = "report.html"
SHARED_REPORT = "report.shared.html"
CONFIRMED = 200  # sightings shown
OTHERS = 60  # sightings shown of the unsure ones, and of the unchecked ones
CROP = 224  # pixels
CONTEXT = 2.2  # a crop's side, in lengths of its box
BINS = 20


def reports(findings: Findings) -> dict[str, str]:
    """The text of REPORT and of SHARED_REPORT, by those names."""
    scan, reviewed = findings.scan, len(findings.marks) > 0 or len(findings.searched) > 0
    sections = {
        "Confirmed": _cards(findings.animals, CONFIRMED, "c"),
        "Unsure": _cards(findings.judged("unsure"), OTHERS, "u"),
        "Not yet checked": _cards(_unchecked(findings), OTHERS, "s"),
    }
    _add_crops([card for cards in sections.values() for card in cards], scan)
    mapped = (
        findings.sightings
        if reviewed
        else pd.DataFrame(sections["Not yet checked"], columns=["sighting", "lat", "lon"])
    )
    anchors = {card["sighting"]: card["anchor"] for card in sections["Confirmed" if reviewed else "Not yet checked"]}
    best = np.full(len(scan.frames), -1.0)
    np.maximum.at(best, scan.frame, scan.scores)
    counts = np.histogram(best[best >= 0].clip(max=1), BINS, (0, 1))[0].tolist()
    tallest = math.log1p(max(*counts, 1))

    def page(shared: bool) -> str:
        exact = bool(scan.info.get("exact_positions")) and not shared
        return render(
            "mmhandfish.results",
            "report.html",
            version=__version__,
            shared=shared,
            exact=exact,
            survey=scan.images.name if scan.images and not shared else "",
            scan=scan,
            summary=findings.summary() if reviewed else "",
            rejected=int((findings.marks["verdict"] == "no").sum()),
            unshown=max(0, len(findings.sightings) - CONFIRMED),
            sections=sections,
            bars=[(step / BINS, count, math.log1p(count) / tallest) for step, count in enumerate(counts)],
            blank=len(best) - sum(counts),
            unplaced=int(scan.frames["lat"].isna().sum()),
            map=sightings_map(scan.frames, mapped, anchors, exact),
        )

    return {REPORT: page(shared=False), SHARED_REPORT: page(shared=True)}


def _unchecked(findings: Findings) -> pd.DataFrame:
    """The table of the scan's best sightings that have no verdict, and are no overlay."""
    scan, ids = findings.scan, findings.marks["id"].to_numpy()
    # In a file that has no sightings, such as another tool's, each detection stands for one.
    sighting = scan.sighting if scan.sighting.any() else scan.ranks + 1
    closed = [0, *sighting[ids[ids > 0] - 1], *scan.info.get("overlays", [])]
    rows = scan.ranking[~np.isin(sighting, closed)[scan.ranking]]
    rows = rows[np.isin(sighting[rows], pd.unique(sighting[rows])[:OTHERS])]
    return scan.table(rows).assign(sighting=sighting[rows])


def _cards(table: pd.DataFrame, most: int, prefix: str) -> list[dict[str, Any]]:
    """For each of the first sightings, its first row with its `anchor` and the `others` of its rows."""
    cards: dict[int, dict[str, Any]] = {}
    for row in records(table[table["sighting"].isin(table["sighting"].unique()[:most])]):
        if row["sighting"] in cards:
            cards[row["sighting"]]["others"].append(row)
        else:
            cards[row["sighting"]] = row | {"anchor": f"{prefix}{row['sighting']}", "others": [], "crop": None}
    return list(cards.values())


def _add_crops(cards: list[dict[str, Any]], scan: Scan) -> None:
    """Give each card whose frame can be read a `crop`, and its `box` as left, top, width and height in percent."""

    def cut(name: str) -> None:
        image = read_image(scan.path_of(name))
        for card in cards:
            if card["image"] == name:
                corners = [card[side] for side in (("x", "y", "x", "y") if card["x1"] is None else BOX)]
                card["crop"], box = close_up(image, np.array(corners), CROP, CONTEXT)
                card["box"] = (100 * np.append(box[:2], box[2:] - box[:2]) / CROP).round(1)

    with demosaicing(scan.info.get("bayer")):
        list(ahead(cut, dict.fromkeys(card["image"] for card in cards)))
