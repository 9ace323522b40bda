"""Tables of positions, by image or by time, and GPX tracks."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import pandas as pd

from mmhandfish.annotations.columns import PLACE
from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.readers.layout import FRAME
from mmhandfish.annotations.tables import Table, find_columns


def _logged(*names: str, units: Sequence[str], ship: bool = False) -> list[str]:
    """Headings such as "ROV_Lat (dd)". A ship's position comes last, and its depth is the water's."""
    owners = ["", "rov", "auv", "vehicle", "camera", "sub", "usbl", "nav", "gps", *(["ship", "vessel"] if ship else [])]
    return [owner + name + unit for owner in owners for name in names for unit in ["", *units]]


CALENDAR = ["year", "month", "day", "hour", "minute", "second"]
DEGREES, METRES = ["dd", "deg", "ddeg", "decdeg", "decimal", "n", "e"], ["m", "metres", "meters"]
COLUMNS = (
    FRAME
    | {name: [name] for name in CALENDAR}
    | {
        "image": [*FRAME["image"], "key", "name", "pathbest", "frame"],
        "media_id": ["pointmediaid", "mediaid"],
        "lat": FRAME["lat"] + _logged("lat", "latitude", units=DEGREES, ship=True),
        "lon": FRAME["lon"] + _logged("lon", "long", "longitude", units=DEGREES, ship=True),
        "depth": FRAME["depth"] + _logged("depth", units=METRES),
        "altitude": FRAME["altitude"] + [h for h in _logged("altitude", "alt", units=METRES) if h[:3] != "gps"],
        "time": FRAME["time"]
        + [f"{a}{b}" for a in ("datetime", "timestamp", "time") for b in ("utc", "gmt", "s", "ms", "iso")]
        + ["utcdatetime", "utctimestamp", "utctime", "utc", "gpstime", "unixtime", "unixtimes", "epoch", "epochtime"],
        "date": ["date", "dateutc", "utcdate", "gpsdate"],
    }
)


def position_rows(part: Part) -> pd.DataFrame | None:
    """The part's table or GPX points as text, with `row` and `problem`; None if it has neither."""
    if getattr(part.document, "tag", "").endswith("gpx"):
        return _gpx_rows(part.document)
    table = Table.find(part.path, part.table, _is_header)
    if not table:
        return None
    from_squidle = "key" in table.headings or "pathbest" in table.headings
    rows = table.read(COLUMNS | ({"media_id": ["id"]} if from_squidle and "id" in table.headings else {}))
    if "time" not in rows and set(CALENDAR) <= set(rows):
        year, month, day, hour, minute, second = (
            rows[name].str.replace(r"^(\d)\b", r"0\1", regex=True) for name in CALENDAR
        )
        rows["time"] = year + "-" + month + "-" + day + " " + hour + ":" + minute + ":" + second
    has_units = "image" not in rows and len(rows) and not any(map(str.isdigit, "".join(rows.filter(COLUMNS).iloc[0])))
    return rows[1:] if has_units else rows


def _is_header(headings: list[str]) -> bool:
    found = find_columns(headings, COLUMNS)
    timed = found.keys() & {"time", "date", "second"} and found.keys() & {*PLACE}
    return bool(timed) or ("image" in found and len(set(found.values())) > 1)


def _gpx_rows(root: Element) -> pd.DataFrame:
    points = [point for tag in ("trkpt", "rtept", "wpt") for point in root.iterfind(f".//{{*}}{tag}")]
    cells = [(p.get("lat"), p.get("lon"), p.findtext("{*}time"), p.findtext("{*}ele", "")) for p in points]
    rows = pd.DataFrame(cells, columns=["lat", "lon", "time", "depth"], dtype="str").dropna(subset="time")
    rows["depth"] = rows["depth"].str.extract(r"^\s*-(.*)")[0]  # Elevation is negative below the surface.
    return rows.assign(row=rows.index + 1, problem="")
