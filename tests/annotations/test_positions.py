import pytest

from mmhandfish.annotations import load_annotations, read_positions
from mmhandfish.utils.errors import InputError


def test_squidle_media_export(survey):
    path = survey.write(
        ",id,key,pose.lat,pose.lon,pose.alt,pose.dep,pose.timestamp\n0,81,F1,-43.5,148,2,20,2020-01-01\n"
    )
    positions = read_positions(path, ["other.jpg", "dive/f1.jpg"])
    assert positions.loc["other.jpg"].isna().all()
    assert positions.loc["dive/f1.jpg"].dropna().tolist() == [-43.5, 148, 20, 2, "2020-01-01", 81]


def test_typed_table(survey):
    path = survey.write("Log\nID;File;Latitude (°);Long;Dive\n1;a.jpg;-43,125;148,5;d1\n2;a.jpg;-44,125;NA;d2\n")
    positions = read_positions(path, ["d2/a.jpg", "d1/a.jpg"])
    assert positions["lat"].tolist() == [-44.125, -43.125] and positions["media_id"].isna().all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lat,lon\n1,2\n", "no header"),
        ("image,lat\nb,1\n", "no row names any of the frames"),
        ("image,lat,lon\na,1,2\nb,3,4\nA.JPG,1,5\n", "rows 2 and 4 give a.jpg two values of lon, 2.0 and 5.0"),
        ("image,depth\na,1\na,2\n", "rows 2 and 3 give a.jpg two values of depth"),
        ("image,lat\na,43°30'\n", "row 2: lat is"),
        ("image,lat,lon\na,5280000,520000\n", "row 2: lat is"),
        ("image,lat,lon\na,43,5,148,2\n", "row 2: more cells"),
    ],
)
def test_faults(survey, content, message):
    with pytest.raises(InputError, match=message):
        read_positions(survey.write(content), ["a.jpg"])


def test_a_mistyped_position_in_an_annotation_table_is_named(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(
        "image,label,x,y,lat\na.jpg,fish,5,5,-43.1\nb.jpg,fish,5,5,(43.1)\nc.jpg,fish,5,5,\n"
    )
    assert load_annotations(tmp_path / "a.csv").frames["lat"].notna().tolist() == [True, False, False]
    assert "row 3: lat is '(43.1)'; give decimal degrees or metres. 1 images" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        "image,lat,lon\na,-43.5,-157.75\n",
        "image,lat,lon\na,-43.5,202.25\n",
        "image,lat,lon\na,-43.5,\na,,-157.75\na,0,0\na,-43.5,-157.75\n",
        "image,lat,lon\na,S 43°30.0',157.75 W\n",
        "image,lat,N/S,lon,E/W\na,4330.000,S,15745.000,W\n",
        'SourceFile,GPSLatitude,GPSLongitude\n./a.jpg,"43 deg 30\' 0.00"" S","157 deg 45\' 0.00"" W"\n',
        "SourceFile,GPSLatitude,GPSLatitudeRef,GPSLongitude,GPSLongitudeRef\n/card/a.jpg,43.5,S,157.75,W\n",
        "SourceFile,GPSLatitude,GPSLatitudeRef,GPSLongitude,GPSLongitudeRef\na.jpg,-43.5,South,-157.75,West\n",
        'SourceFile,GPSLatitude,GPSLatitudeRef,GPSLongitude\na.jpg,"43 deg 30\' 0.00""",South,157 deg 45\' 0 W\n',
        '[{"SourceFile": "a.jpg", "Composite:GPSLatitude": -43.5, "Composite:GPSLongitude": -157.75}]',
        '{"features": [{"properties": {"image": "a"}, "geometry": {"type": "Point", "coordinates": [-157.75,-43.5]}}]}',
    ],
)
def test_ways_to_write_a_place(survey, content):
    positions = read_positions(str(survey.write(content)), ["a.jpg"])
    assert positions[["lat", "lon"]].to_numpy().tolist() == [[-43.5, -157.75]]


def test_zero_zero_is_no_fix_but_the_equator_is_a_place(survey):
    positions = read_positions(survey.write("image,lat,lon,depth\na,0,0,7\nb,0,9,8\n"), ["a.jpg", "b.jpg"])
    assert positions[["lat", "lon", "depth"]].fillna(-1).to_numpy().tolist() == [[-1, -1, 7], [0, 9, 8]]


def test_exif_dates_become_iso(survey):
    path = survey.write("SourceFile,DateTimeOriginal,GPSAltitude\na.jpg,2024:02:01 10:00:05,20 m Above Sea Level\n")
    assert read_positions(path, ["a.jpg"]).loc["a.jpg"].dropna().to_dict() == {"time": "2024-02-01 10:00:05"}


def test_a_row_for_a_video_places_all_its_frames(survey):
    path = survey.write("file,lat,lon,time\nCLIP.mp4,1,2,2024-02-01 10:00\nclip.mp4#t=0.500,3,4,\n")
    positions = read_positions(path, ["d/clip.mp4#t=0.000", "d/clip.mp4#t=0.500", "d/other.mp4#t=0.000"])
    assert positions["lat"].fillna(0).tolist() == [1, 3, 0] and positions["time"].isna().all()


def test_a_review_s_table_reads_back_as_annotations_and_as_positions(survey):
    survey.add("-a.jpg", "b.jpg")
    header = "sighting,label,image,x,y,x1,y1,x2,y2,score,origin,lat,lon,depth"
    rows = ["1,'=ray,'-a.jpg,20,40,10,20,30,60,0.2,scan,-43.5,148,9", "2,Sand,'-a.jpg,5,6,,,,,,added,-43.5,148,9"]
    annotations = survey.load("\n".join([header, *rows, "2,Sand,b.jpg,5,6,,,,,,added,,,"]))
    assert survey.points(annotations) == [("-a.jpg", "=ray", 20, 40), ("-a.jpg", "Sand", 5, 6), ("b.jpg", "Sand", 5, 6)]
    assert [a["sighting"] for a in annotations.to_coco()["annotations"]] == [1, 2, 2]
    assert not annotations.sampled and not annotations.frames["finished"].any()
    assert read_positions(annotations.source, ["-a.jpg", "b.jpg"])["depth"].fillna(0).tolist() == [9, 0]


def test_an_annotation_table_names_its_disagreements(survey, capsys):
    frames = survey.load("image,label,x,y,lat,lon\na,f,5,5,,\na,f,6,6,1,200\na,f,7,7,2,200\nb,f,5,5,0,0\n").frames
    assert frames[["lat", "lon"]].fillna(0.5).to_numpy().tolist() == [[1, -160], [0.5, 0.5]]
    assert "rows 3 and 4 give a two values of lat" in capsys.readouterr().err
