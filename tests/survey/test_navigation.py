import numpy as np
import pytest
from generated_survey import MarkDetector, write_frame
from generated_video import numbered, write_video
from PIL import ExifTags, Image

from mmhandfish.results.reading import load_scan
from mmhandfish.survey.camera import TimePattern, read_metadata
from mmhandfish.survey.scan import scan
from mmhandfish.utils.errors import InputError

TASMANIA = {"Latitude": (43, 7, 24.6), "LatitudeRef": "S", "Longitude": (147, 58, 30), "LongitudeRef": "E"}
LOG = "time,lat,lon,depth,altitude\n2026-03-01T10:00:00Z,-43.0,147.0,20,2\n2026-03-01T10:00:40Z,-43.4,147.8,24,3\n"


def with_exif(path, gps=None, **tags):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS[f"GPS{name}"]: value for name, value in (gps or {}).items()}
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in tags.items()}
    Image.new("RGB", (64, 48)).save(path, exif=exif.tobytes())
    return path


def frames_of(tmp_path, images, table=None, **options):
    if table:
        options["positions"] = tmp_path / "p.csv"
        options["positions"].write_text(table)
    return load_scan(scan(MarkDetector(), images, tmp_path / "out", **options).path).frames


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize(
    ("gps", "expected"),
    [
        ({}, None),
        (TASMANIA, (-43.1235, 147.975)),
        (TASMANIA | {"LatitudeRef": "N", "LongitudeRef": "W"}, (43.1235, -147.975)),
        (TASMANIA | {"Status": "V"}, None),
        (TASMANIA | {"Latitude": (0, 0, 0), "Longitude": (0, 0, 0)}, None),
        (TASMANIA | {"Latitude": (95, 0, 0)}, None),
        (TASMANIA | {"LatitudeRef": ""}, None),
    ],
)
def test_exif_position(tmp_path, suffix, gps, expected):
    assert read_metadata(with_exif(tmp_path / f"a{suffix}", gps)).position == expected


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"DateTimeOriginal": "0000:00:00 00:00:00"}, None),
        ({"OffsetTimeOriginal": "   :  "}, "2026-03-01T21:00:05.000"),
        ({"SubsecTimeOriginal": "07", "OffsetTimeOriginal": "+11:00"}, "2026-03-01T21:00:05.070+11:00"),
    ],
)
def test_exif_time(tmp_path, tags, expected):
    path = with_exif(tmp_path / "a.jpg", **{"DateTimeOriginal": "2026:03:01 21:00:05"} | tags)
    assert read_metadata(path).time == expected


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("%Y%m%d_%H%M%S", "IMG_0001.jpg", None),
        ("%Y%m%d_%H%M%S", "20261301_100000.jpg", None),
        ("%Y%m%d_%H%M%S_%f", "r20090613_104954_st/PR_20090613_110109_969_LC16.jpg", "2009-06-13T11:01:09.969"),
        ("%Y%m%d_%H%M%S", "r20090613_104954_st/PR_20090613_110109_969_LC16.jpg", "2009-06-13T11:01:09.000"),
        ("%Y-%m-%d/*_%H.%M.%S", "2026-03-01/cam (2)_23.59.50.mp4#t=12.480", "2026-03-02T00:00:02.480"),
        ("%d%b%y_%H%M%z", "01MAR26_1000Z.png", "2026-03-01T10:00:00.000+00:00"),
    ],
)
def test_times_from_names(pattern, name, expected):
    assert TimePattern(pattern).time(name) == expected


@pytest.mark.parametrize("pattern", ["%H%M%S", "%Y%m%d", "%Y%m%d_%H%m%S", "%Y%m%d%H%M%q", "YYYYMMDD_hhmmss"])
def test_a_pattern_without_a_whole_time_is_refused(pattern):
    with pytest.raises(InputError, match="--time-pattern"):
        TimePattern(pattern)


def test_a_table_overrides_exif_frame_by_frame_and_all_of_it_reaches_the_results(survey, tmp_path, capsys):
    for name in ("1.png", "2.png"):
        with_exif(survey / "dive1" / name, TASMANIA, DateTimeOriginal="2026:03:01 21:00:05")
    table = "image,lat,lon,depth,altitude,time,deployment\ndive1/2.png,10.5,20.5,31,2.5,2026-01-02T03:04:05Z,r7\n"
    frames = frames_of(tmp_path, survey, table, time_zone="Australia/Hobart", clock_offset=-5).dropna(subset="lat")
    assert frames.loc["dive1/1.png", ["lat", "lon", "time"]].tolist() == [
        -43.1235,
        147.975,
        "2026-03-01T21:00:00.000+11:00",
    ]
    told = frames.loc["dive1/2.png", ["lat", "lon", "depth", "altitude", "time", "deployment"]].tolist()
    assert told == [10.5, 20.5, 31, 2.5, "2026-01-02T03:04:05Z", "r7"]
    assert len(frames) == 2 and "11 of 12" in capsys.readouterr().err


def test_geotagging_after_a_scan_needs_no_second_search(tmp_path):
    scan(MarkDetector(), with_exif(tmp_path / "a.jpg"), tmp_path / "out")
    detector = MarkDetector()
    result = scan(detector, with_exif(tmp_path / "a.jpg", TASMANIA), tmp_path / "out")
    assert (detector.calls, load_scan(result.path).frames["lat"].tolist()) == (0, [-43.1235])


def test_a_log_places_video_and_stills_by_their_times(tmp_path):
    write_video(tmp_path / "dive/a.mp4", numbered(50), rate=1, created="2026-03-01T21:00:00Z")
    with_exif(tmp_path / "dive/b.jpg", DateTimeOriginal="2026:03:01 21:00:05")
    write_frame(tmp_path / "dive/c_20260301T210025.png")
    with pytest.raises(InputError, match=r"--time-zone=\+11:00"):
        frames_of(tmp_path, tmp_path / "dive", LOG, every=20)
    options = {"every": 20, "time_zone": "+11", "clock_offset": 5, "time_pattern": "%Y%m%dT%H%M%S"}
    frames = frames_of(tmp_path, tmp_path / "dive", LOG, **options)
    assert frames["depth"].tolist() == pytest.approx([20.5, 22.5, np.nan, 21, 23], nan_ok=True)
    assert frames.loc["a.mp4#t=20.000", ["lat", "lon", "time"]].tolist() == [-43.25, 147.5, "2026-03-01T10:00:25Z"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "image,lat,lon\nother.png,10.5,20.5\n"}, r"p\.csv"),
        ({"table": LOG}, "--time-pattern"),
        ({"time_pattern": "%Y%m%d_%H%M%S"}, "fits no frame's name"),
        ({"time_zone": "Hobart"}, "--time-zone"),
    ],
)
def test_what_does_not_fit_stops_the_scan_before_it_starts(survey, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        frames_of(tmp_path, survey, **options)
    assert not (tmp_path / "out").exists()
