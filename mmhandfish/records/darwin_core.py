"""A Darwin Core Archive for OBIS and GBIF: an event core of dives and frames, with their occurrences.

By default nothing in it gives an animal's place more finely than the grid. So it has no names of frames or dives
and no time of day, by which a public survey's navigation could be looked up, and its depths are ranges.
"""

import csv
import datetime
import math
import uuid
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from mmhandfish import __version__
from mmhandfish.annotations.groups import frame_groups
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.annotations.times import iso_times, unix_seconds
from mmhandfish.records.export import Export, Files, NotPossible, Options
from mmhandfish.records.taxa import read_taxa, start_taxa
from mmhandfish.results.findings import Findings, counted
from mmhandfish.results.ground import EARTH_RADIUS
from mmhandfish.results.scan import Scan
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import content_id
from mmhandfish.utils.pages import render
from mmhandfish.utils.progress import say

ARCHIVE = "dwca.zip"
NAMESPACE = uuid.UUID("1f0c7a52-6d0b-4f0e-9a57-3c1d8e2b64a9")  # of all identifiers; changing it changes them all
DEPTH_STEP = 10  # metres, when generalised
LICENCES = {
    "cc0": ("Public Domain (CC0 1.0)", "http://creativecommons.org/publicdomain/zero/1.0/legalcode"),
    "cc-by": ("Creative Commons Attribution (CC-BY) 4.0", "http://creativecommons.org/licenses/by/4.0/legalcode"),
    "cc-by-nc": (
        "Creative Commons Attribution Non Commercial (CC-BY-NC) 4.0",
        "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
    ),
}
SEARCHED = "One frame of a seafloor survey, searched in full by a person"
CHECKED = "One frame of a seafloor survey, in which a person checked a detector's candidates; not searched in full"
DIVE = "Seafloor imagery scanned by a detector (mmhandfish), and reviewed by a person"


def archive(export: Export) -> Files:
    findings, options = export.findings, export.options
    if options.licence and options.licence.lower() not in LICENCES:
        raise InputError(f"no licence '{options.licence}'; OBIS and GBIF take {', '.join(LICENCES)}")
    if not 0 < options.grid <= 10:
        raise InputError(f"--grid is in degrees, above 0 and at most 10, not {options.grid}")
    export.require_frames()
    taxa = _taxa(findings, options)
    sightings = findings.sightings[findings.sightings["label"].isin(taxa.index)]
    frames = findings.frames[findings.frames["searched"] | findings.frames.index.isin(sightings["image"])]
    if frames.empty:
        raise NotPossible("every confirmed class is left out of the table of names")
    frame_events = _frame_events(findings.scan, frames, options)
    events = pd.concat([_dive_events(findings, frame_events, options), frame_events.drop(columns="dive")])
    occurrences = pd.concat([_presences(findings, sightings), _absences(findings, taxa, frame_events["eventID"])])
    occurrences.insert(0, "eventID", frame_events.loc[occurrences.pop("image"), "eventID"].to_numpy())
    occurrences = occurrences.assign(basisOfRecord="MachineObservation").join(taxa, on="verbatimIdentification")
    if not options.exact_positions:
        events, occurrences = events.assign(**_withheld(options)), occurrences.assign(**_withheld(options))
    contents = {
        "event.txt": _tab_separated(events),
        "occurrence.txt": _tab_separated(occurrences),
        "meta.xml": render("mmhandfish.records", "meta.xml", events=events.columns, occurrences=occurrences.columns),
        "eml.xml": _metadata(events, taxa, findings, options),
    }

    def write(path: Path) -> None:
        with ZipFile(path, "w", ZIP_DEFLATED) as zipped:
            for name, content in contents.items():
                zipped.writestr(name, content)

    return {ARCHIVE: write}


def _taxa(findings: Findings, options: Options) -> pd.DataFrame:
    """The names of the classes that have a record: those confirmed, and the scan's if a frame was searched for them."""
    labels = [*(findings.scan.classes if findings.searched else []), *findings.animals["label"]]
    path = Path(options.taxa) if options.taxa else findings.scan.beside("taxa.csv")
    if not path.exists():
        start_taxa(path, findings.classes)
    return read_taxa(path, list(dict.fromkeys(labels)))


def _identifier(*parts: object) -> str:
    return uuid.uuid5(NAMESPACE, "/".join(map(str, parts))).urn


def _identifiers(kind: str, keys: pd.Series) -> list[str]:
    """One for each key. They differ even where keys repeat, as when a survey holds one picture twice."""
    repeats = keys.groupby(keys, dropna=False).cumcount()
    return [_identifier(kind, key, repeat) for key, repeat in zip(keys, repeats, strict=True)]


def _content(scan: Scan, name: str) -> str:
    """What identifies a frame's picture. A scan of release 0.1 does not store that."""
    stored = scan.frames.at[name, "content"]
    return content_id(scan.path_of(name)) if pd.isna(stored) else stored


def _dives(frames: pd.DataFrame) -> pd.Series:
    return pd.Series(frame_groups(frames, "dive"), frames.index)


def _frame_events(scan: Scan, frames: pd.DataFrame, options: Options) -> pd.DataFrame:
    """An event for each frame, indexed by its name, with the name of its dive in `dive`."""
    dives = _dives(scan.frames)
    firsts = {dive: name for name, dive in dives.drop_duplicates().items()}
    parents = {dive: _identifier("dive", _content(scan, firsts[dive]), dive) for dive in dives[frames.index].unique()}
    events = pd.DataFrame(
        {
            "eventID": _identifiers("frame", pd.Series([_content(scan, name) for name in frames.index])),
            "parentEventID": dives[frames.index].map(parents),
            "samplingProtocol": np.where(frames["searched"], SEARCHED, CHECKED),
            "eventDate": _dates(scan, frames, options),
            "dive": dives[frames.index],
        }
    ).join(_places(frames, options))
    return events.assign(fieldNumber=frames.index) if options.exact_positions else events


def _dates(scan: Scan, frames: pd.DataFrame, options: Options) -> pd.Series:
    """Each frame's day in ISO 8601, with its time if positions are exact. A table's times are as typed."""
    times = scan.frames["time"].dropna()
    typed = times[~times.str.match(r"\d{4}-\d\d-\d\d")]
    try:
        times[typed.index] = iso_times(unix_seconds(typed, scan.source).to_numpy()).str.removesuffix("Z").to_numpy()
    except InputError as error:
        raise NotPossible(f"{error} in --positions, and scan again") from None
    pattern = r"^(\d{4}-\d\d-\d\d(?:T\S+)?)" if options.exact_positions else r"^(\d{4}-\d\d-\d\d)"
    dates = times.reindex(frames.index).str.replace(" ", "T", n=1).str.extract(pattern)[0]
    if options.date:
        try:
            dates = dates.fillna(datetime.date.fromisoformat(options.date).isoformat())
        except ValueError:
            raise InputError(f"--date is a day such as 2024-03-01, not {options.date!r}") from None
    if dates.isna().all():
        raise NotPossible("the frames have no time. Give --date, or scan again with times in --positions")
    if dates.isna().any():
        say(
            f"Warning: no date for {counted(dates.isna().sum(), 'frame')}, such as {dates.isna().idxmax()}. Give --date"
        )
    return dates


def _places(frames: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The terms of each frame's location. An animal is somewhere from the camera's depth down to the seafloor."""
    lat, lon, top = frames["lat"], frames["lon"], frames["depth"].abs()
    bottom, placed = top + frames["altitude"].fillna(0), lat.notna() & lon.notna()
    if not placed.any():
        raise NotPossible("the frames have no position. Scan again with --positions; no frame is scanned twice")
    if not placed.all():
        say(f"Warning: no position for {counted((~placed).sum(), 'frame')}, such as {placed.idxmin()}")
    terms = {"geodeticDatum": "EPSG:4326"}
    if not options.exact_positions:
        lat, lon = ((degrees / options.grid).round() * options.grid for degrees in (lat, lon))
        top, bottom = top // DEPTH_STEP * DEPTH_STEP, (bottom // DEPTH_STEP + 1) * DEPTH_STEP
        half = math.radians(options.grid / 2) * EARTH_RADIUS
        widest = np.cos(np.radians((lat.abs() - options.grid / 2).clip(lower=0)))
        # To the cell's furthest corner, with 1% for the Earth's flattening.
        terms["coordinateUncertaintyInMeters"] = np.ceil(1.01 * half * np.hypot(1, widest)).astype("Int64")
    places = pd.DataFrame({"decimalLatitude": lat.clip(-90, 90), "decimalLongitude": lon.clip(-180, 180)}).round(8) + 0
    places = places.assign(**terms).where(placed, axis=0)
    return places.assign(minimumDepthInMeters=top.round(2), maximumDepthInMeters=bottom.round(2))


def _dive_events(findings: Findings, frame_events: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The parent event of each dive that has a record, with the effort that went into it."""
    searched = findings.frames["searched"].groupby(_dives(findings.frames))
    sizes, counts, events = searched.size(), searched.sum(), []
    for dive, own in frame_events.groupby("dive", sort=False):
        days = sorted(own["eventDate"].dropna().str[:10].unique())
        events.append(
            {
                "eventID": own["parentEventID"].iloc[0],
                "parentEventID": None,
                "samplingProtocol": DIVE,
                "samplingEffort": f"{counted(sizes[dive], 'frame')} scanned; {counts[dive]:,} searched in full",
                "eventDate": "/".join(dict.fromkeys(days[:1] + days[-1:])),
            }
            | ({"fieldNumber": dive} if options.exact_positions else {})
        )
    return pd.DataFrame(events)


def _presences(findings: Findings, sightings: pd.DataFrame) -> pd.DataFrame:
    """One occurrence for each sighting, in its best frame. It is identified by its first decision, which stays."""
    animals = findings.animals
    first = animals.sort_values(["decided", "key"]).drop_duplicates("sighting").set_index("sighting")
    first, seen = first.loc[sightings["sighting"]], animals["sighting"].value_counts()
    return pd.DataFrame(
        {
            "image": sightings["image"].to_numpy(),
            "occurrenceID": _identifiers("animal", first["key"]),
            "occurrenceStatus": "present",
            "individualCount": 1,
            "verbatimIdentification": sightings["label"].to_numpy(),
            "identificationVerificationStatus": "ValidatedByHuman",
            "identifiedBy": first["reviewer"].to_numpy(),
            "dateIdentified": first["decided"].str[:10].to_numpy(),
            "occurrenceRemarks": [f"Seen in {counted(seen[number], 'frame')}" for number in sightings["sighting"]],
        }
    )


def _absences(findings: Findings, taxa: pd.DataFrame, event_ids: pd.Series) -> pd.DataFrame:
    """One for each taxon that the scan looked for, in each searched frame with no confirmed or unsure animal of it."""
    names = taxa["scientificName"]
    marks = findings.marks[findings.marks["verdict"] != "no"]
    possible = set(zip(marks["image"], marks["label"].map(names), strict=True))
    sought = names[names.index.isin(findings.scan.classes)].drop_duplicates()
    rows = [
        (image, _identifier("absence", event_ids[image], label), "absent", 0, label)
        for image in findings.frames.index[findings.frames["searched"]]
        for label, name in sought.items()
        if (image, name) not in possible
    ]
    columns = ["image", "occurrenceID", "occurrenceStatus", "individualCount", "verbatimIdentification"]
    return pd.DataFrame(rows, columns=columns)


def _withheld(options: Options) -> dict[str, str]:
    return {
        "dataGeneralizations": f"Coordinates rounded to {options.grid:g} degrees; depths widened to multiples of "
        f"{DEPTH_STEP} m; times reduced to the day",
        "informationWithheld": "Exact positions, depths and times, and the names of frames and dives, are withheld "
        "to protect the animals; ask the dataset's contact",
    }


def _tab_separated(table: pd.DataFrame) -> str:
    """The archive's text has no quoting, so a cell cannot hold a tab or a line end."""
    cells = table.astype("str").apply(lambda column: column.str.replace(r"[\x00-\x20]+", " ", regex=True))
    return without_formulas(cells).to_csv(sep="\t", index=False, quoting=csv.QUOTE_NONE, lineterminator="\n")


def _metadata(events: pd.DataFrame, taxa: pd.DataFrame, findings: Findings, options: Options) -> str:
    names = taxa["scientificName"].unique().tolist()
    days = events["eventDate"].dropna().str[:10]
    days = days[days != ""]
    reviewers = findings.marks["reviewer"].dropna()
    return render(
        "mmhandfish.records",
        "eml.xml",
        identifier=_identifier("dataset", events["eventID"].min()),
        title=options.title or f"{', '.join(names)} in seafloor imagery",
        creator=options.creator or next(iter(reviewers[reviewers != ""]), "Unknown"),
        today=datetime.date.today().isoformat(),
        method=f"A detector (mmhandfish {__version__}) scanned the imagery, and a person confirmed each animal.",
        withheld=[] if options.exact_positions else _withheld(options).values(),
        licence=LICENCES.get((options.licence or "").lower()),
        lat=events["decimalLatitude"].agg(["min", "max"]).tolist(),
        lon=_west_and_east(events["decimalLongitude"].dropna()),
        days=(days.min(), days.max()),
        names=names,
    )


def _west_and_east(longitudes: pd.Series) -> tuple[float, float]:
    """The bounds of the shorter way round, which may cross the date line."""
    ordered = np.unique(longitudes)
    widest_gap = np.diff(ordered, append=ordered[0] + 360).argmax()
    return float(ordered[(widest_gap + 1) % len(ordered)]), float(ordered[widest_gap])
