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
        ("image,lat\na,43°30'S\n", "row 2: lat is"),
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
