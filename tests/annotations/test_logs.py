from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from mmhandfish.annotations import read_positions
from mmhandfish.utils.errors import InputError

START = datetime(2024, 2, 21, 10)  # 1708509600 in Unix time
LOG = "time,lat,lon,depth,altitude\n2024-02-21T10:00:00Z,-43,148,20,2\n2024-02-21T10:00:10Z,-44,149,30,4\n"
GPX = """<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1"><wpt lat="9" lon="9"/><trk><trkseg>
<trkpt lat="-43" lon="148"><ele>-20</ele><time>2024-02-21T10:00:00Z</time></trkpt>
<trkpt lat="-44" lon="149"><ele>-30</ele><time>2024-02-21T21:00:10+11:00</time></trkpt></trkseg></trk></gpx>"""


def placed(survey, log, seconds, start=START, **options):
    """The positions of frames that were taken so many `seconds` after `start`."""
    times = {f"{i}.jpg": None if s is None else start + timedelta(seconds=s) for i, s in enumerate(seconds)}
    return read_positions(survey.write(log, "log.csv"), list(times), times.get, **options)


@pytest.mark.parametrize(
    "log",
    [
        LOG,
        GPX,
        "# ROV log\nDate;Time (UTC);ROV_Lat;ROV_Lon;Ship_Lat;Depth (m)\n21/02/2024;10:00:00;-43,0;148;1;20\n"
        "21/02/2024;10:00:10,0;-44,0;149;1;30\n",
        "date,time,lat,lon,depth\n45343,10:00:00,-43,148,-20\n45343,10:00:10,-44,149,-30\n",
        "unix_time,latitude,longitude,depth\n1708509610,-44,149,30\n1708509600.0,-43,148,20\n",
        "name,timestamp,lat,lon,depth\nsirius,1708509600000,-43,148,20\nsirius,1708509610000,-44,149,30\n",
        "year,month,day,hour,minute,second,lat,lon,depth\n2024,2,21,10,0,0,-43,148,20\n2024,2,21,10,0,10,-44,149,30\n",
        "time,latitude,longitude,depth\nUTC,degrees_north,degrees_east,m\n"
        "2024-02-21 10:00:00,-43,148,20\n2024-02-21 10:00:10,-44,149,30\n",
        "time,lat,lon,depth\n2024-02-21 10:00:00,-43,148,\n2024-02-21 10:00:02,,,22\n2024-02-21 10:00:03,0,0,23\n"
        "2024-02-21 10:00:10,-44,149,\n2024-02-21 10:0",
    ],
)
def test_logs_as_vehicles_write_them(survey, log):
    frame = placed(survey, log, [2.5]).iloc[0]
    assert frame[["lat", "lon", "depth", "time"]].tolist() == [-43.25, 148.25, 22.5, "2024-02-21T10:00:02.500Z"]


def test_nothing_is_extrapolated_or_bridged(survey, capsys):
    log = LOG + "2024-02-21T10:05:00Z,-45,150,30,-1\n"
    seconds = [-1, 0, 5, 10, 11, 300, 301, None]
    positions = placed(survey, log, seconds)
    assert positions["lat"].fillna(0).tolist() == [0, -43, -43.5, -44, 0, -45, 0, 0]
    assert positions["altitude"].fillna(0).tolist() == [0, 2, 3, 4, 0, 0, 0, 0]
    said = "4 of 8 frames got a position; 1 have no time; 2 were taken before or after the log; 1 fall in gaps"
    assert said in capsys.readouterr().err
    assert placed(survey, log, [155], max_gap=290)["lat"].tolist() == [-44.5]
    with pytest.raises(InputError, match="--max-gap"):
        placed(survey, log, [155])


@pytest.mark.parametrize("east", [-179, 181])
def test_the_date_line_is_crossed_the_short_way(survey, east):
    log = f"time,lat,lon\n2024-02-21 10:00:00,1,179\n2024-02-21 10:00:10,1,{east}\n"
    assert placed(survey, log, [2.5, 7.5, 10])["lon"].tolist() == [179.5, -179.5, -179]


@pytest.mark.parametrize(
    ("hours", "options"),
    [
        (11, {"time_zone": "Australia/Hobart"}),
        (9.5, {"time_zone": "+09:30"}),
        (-3, {"time_zone": "UTC-3"}),
        (0.25, {"clock_offset": -900}),
    ],
)
def test_the_camera_s_clock(survey, hours, options):
    frame = placed(survey, LOG, [5], START + timedelta(hours=hours), **options).iloc[0]
    assert frame[["lat", "time"]].tolist() == [-43.5, "2024-02-21T10:00:05Z"]


def test_a_frame_s_own_zone_is_used(survey):
    assert placed(survey, LOG, [5], datetime.fromisoformat("2024-02-21T12:00+02:00"))["lat"].tolist() == [-43.5]


@pytest.mark.parametrize(("hours", "zone"), [(10, r"\+10:00"), (-8, "-08:00"), (5.5, r"\+05:30")])
def test_a_miss_by_whole_hours_names_the_zone(survey, hours, zone):
    with pytest.raises(InputError, match=f"--time-zone={zone}$"):
        placed(survey, LOG, [2, 8], START + timedelta(hours=hours))


def test_a_long_dive_that_overlaps_its_log_by_mistake_is_refused(survey):
    log = "time,lat,lon\n" + "".join(f"{1708509600 + s},1,{s / 1e4}\n" for s in range(0, 10801, 30))
    with pytest.raises(InputError, match=r"--time-zone=\+01:00"):
        placed(survey, log, range(3700, 14300, 100))
    assert placed(survey, log, range(3700, 14300, 100), time_zone="UTC")["lat"].count() == 72


@pytest.mark.parametrize(
    ("log", "seconds", "options", "message"),
    [
        (LOG, [None], {}, "--time-pattern"),
        (LOG, [10**6], {}, "the log runs from 2024-02-21T10:00:00Z to"),
        (LOG, [5], {"time_zone": "Mars"}, "--time-zone Mars"),
        ("time,lat,lon\n10:00:00,1,2\n10:00:10,1,2\n", [5], {}, "row 2: the time '10:00:00' is not a date"),
        ("time,lat,lon\n01/02/2024 10:00,1,2\n", [5], {}, "day first or month first"),
        ("image,time,lat,lon\nother.jpg,2024-02-21 10:00:05,1,2\n", [5], {}, "no row names any of the frames"),
    ],
)
def test_faults(survey, log, seconds, options, message):
    with pytest.raises(InputError, match=message):
        placed(survey, log, seconds, **options)


@pytest.mark.parametrize("seed", range(3))
def test_a_straight_course_is_recovered_from_shuffled_fixes(survey, seed):
    rng = np.random.default_rng(seed)
    fixes, taken = rng.permutation(np.arange(0, 601, 20)), rng.integers(0, 600_000, 50) / 1000
    log = "time,lat,lon\n" + "".join(f"{1708509600 + s},{s / 100},{177 + s / 100}\n" for s in fixes)
    positions = placed(survey, log, taken.tolist(), START.replace(tzinfo=UTC))
    np.testing.assert_allclose(positions["lat"], taken / 100, atol=1e-7)
    np.testing.assert_allclose(positions["lon"] % 360, 177 + taken / 100, atol=1e-7)
