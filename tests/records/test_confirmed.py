import json
from dataclasses import replace

import pytest
from generated_results import frame, rows_of, save, seafloor, write_scan
from released import unpack

from mmhandfish.annotations import load_annotations, read_positions
from mmhandfish.records import write_confirmed
from mmhandfish.results.findings import Findings
from mmhandfish.results.reading import load_scan
from mmhandfish.utils.errors import InputError


def test_the_tables(findings, tmp_path):
    write_confirmed(findings)
    assert findings.summary() == "Confirmed: 3 animals in 4 frames. Unsure: 1. Frames searched in full: 3"
    columns = ["sighting", "image", "origin", "seconds", "start", "end", "searched"]
    rows = rows_of(tmp_path / "scan/confirmed.csv")
    assert [[row[name] for name in columns] for row in rows] == [
        ["1", "dive7/f2.jpg", "scan", "", "", "", "True"],
        ["1", "dive7/f10.jpg", "scan", "", "", "", "False"],
        ["2", "dive7/f2.jpg", "added", "", "", "", "True"],
        ["3", "clip.mp4#t=1.000", "scan", "1.0", "0.5", "1.0", "False"],
        ["3", "clip.mp4#t=0.500", "scan", "0.5", "0.5", "1.0", "False"],
    ]
    assert (rows[0]["time"], rows[0]["depth"], rows[0]["reviewer"]) == ("2024-03-01T10:15:06+11:00", "21.7", "Ana")
    first = json.loads((tmp_path / "scan/confirmed.geojson").read_text())["features"][0]
    assert first["geometry"]["coordinates"] == pytest.approx([147.987654, -43.125076], abs=1e-7)
    assert "Confirmed: 3 animals" in (tmp_path / "scan/report.shared.html").read_text()


def test_searched_and_empty_differs_from_not_looked_at(findings, tmp_path):
    write_confirmed(findings)
    frames = {row["image"]: (row["review"], row["confirmed"]) for row in rows_of(tmp_path / "scan/frames.csv")}
    assert frames["dive7/empty.tif"] == ("searched in full", "0")
    assert frames["dive7/rope.png"] == ("some boxes checked", "0")
    assert frames["dive7/unseen.png"] == ("not looked at", "")
    finished = load_annotations(tmp_path / "scan/confirmed.json").frames["finished"]
    assert (finished.index[finished].tolist(), len(finished)) == (["dive7/empty.tif", "dive7/f2.jpg"], 5)


def test_confirmed_csv_reads_back_as_annotations_and_as_positions(findings, tmp_path):
    write_confirmed(findings)
    rows = load_annotations(tmp_path / "scan/confirmed.csv", tmp_path / "images").rows
    assert rows[["image", "x2"]].to_numpy().tolist() == findings.animals[["image", "x2"]].to_numpy().tolist()
    assert read_positions(tmp_path / "scan/confirmed.csv", ["dive7/f10.jpg"])["lat"].item() == pytest.approx(-43.124806)


def test_another_dive_in_the_folder_loses_no_export(findings, tmp_path):
    write_confirmed(findings)
    first = (tmp_path / "scan/confirmed.csv").read_bytes()
    save(tmp_path / "images/dive7/f2.jpg", seafloor(99))
    scan = write_scan(tmp_path / "scan", [frame("dive7/f2.jpg")], tmp_path / "images")
    assert write_confirmed(Findings(scan)) == []
    assert (tmp_path / "scan/confirmed.csv").read_bytes() == first
    for _ in range(2):
        write_confirmed(Findings(scan, findings.marks[:1]))
    assert len(rows_of(tmp_path / "scan/confirmed.csv")) == 1
    assert [path.read_bytes() for path in tmp_path.glob("scan/confirmed.earlier-*.csv")] == [first]


def test_a_changed_mind_is_simply_exported(findings, tmp_path):
    write_confirmed(findings)
    write_confirmed(Findings(findings.scan))
    assert rows_of(tmp_path / "scan/confirmed.csv") == [] and not list(tmp_path.glob("scan/*earlier*"))


def test_an_edited_table_is_refused_and_an_edited_report_is_left(findings, tmp_path):
    write_confirmed(findings)
    (tmp_path / "scan/report.html").write_text("mine")
    assert len(write_confirmed(replace(findings, searched=()))) == 4
    assert (tmp_path / "scan/report.html").read_text() == "mine"
    (tmp_path / "scan/confirmed.csv").write_text("my notes")
    with pytest.raises(InputError, match="--overwrite"):
        write_confirmed(findings)
    assert len(write_confirmed(findings, overwrite=True)) == 6


def test_the_exports_of_the_first_release_are_known_as_ours(tmp_path):
    unpack(tmp_path)
    (table,) = tmp_path.rglob("confirmed.csv")
    before, scan = table.read_bytes(), load_scan(table.parent)
    assert len(write_confirmed(Findings(scan, scan.table()[:1].assign(verdict="no")))) == 6
    assert table.with_name("confirmed.earlier-1.csv").read_bytes() == before
