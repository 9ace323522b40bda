from zipfile import ZipFile

import numpy as np
from generated_results import rows_of, seafloor
from generated_video import write_video
from typer.testing import CliRunner

from mmhandfish.cli import app
from mmhandfish.detections import Detections, Detector
from mmhandfish.review.scans import ScanReview
from mmhandfish.survey.scan import scan


class RedDetector(Detector):
    classes, fingerprint = ["ray"], "red"

    def detect(self, pictures):
        found = []
        for picture in pictures:
            y, x = np.nonzero(picture[..., 2].astype(int) - picture[..., 1] > 120)
            boxes = np.array([[x.min(), y.min(), x.max() + 1, y.max() + 1]] if len(x) > 300 else [], float)
            found.append(Detections(boxes.reshape(-1, 4), np.full(len(boxes), 0.8), np.zeros(len(boxes), int)))
        return found


def test_a_video_and_a_time_log_become_one_record(tmp_path):
    strip = seafloor(0, 720)
    strip[100:120, 330:350] = 0, 0, 255
    pictures = [strip[:, left : left + 320] for left in range(0, 400, 25)]
    write_video(tmp_path / "dive/a.mp4", pictures, rate=4, created="2024-03-01T10:00:00Z")
    log = "time,lat,lon,depth\n2024-03-01T10:00:00Z,21.3,202.1,50\n2024-03-01T10:00:04Z,21.30004,202.1,54\n"
    (tmp_path / "log.csv").write_text(log)
    scan(RedDetector(), tmp_path / "dive", tmp_path / "found", positions=tmp_path / "log.csv")
    review = ScanReview(tmp_path / "found")
    review.decide(review.upcoming(1), "yes")
    (tmp_path / "found/taxa.csv").write_text("label,scientificName,scientificNameID\nray,Rajidae,1\n")

    for command in (["review", "--export"], ["records", "--format", "dwca", "--format", "viame", "--exact-positions"]):
        assert CliRunner().invoke(app, [*command, str(tmp_path / "found")], catch_exceptions=False).exit_code == 0
    rows = rows_of(tmp_path / "found/confirmed.csv")
    assert {(row["sighting"], row["start"], row["end"], row["lon"]) for row in rows} == {("1", "0.5", "3.0", "-157.9")}
    assert {float(row["depth"]) - float(row["seconds"]) for row in rows} == {50}
    with ZipFile(tmp_path / "found/records/dwca.zip") as archive:
        assert archive.read("occurrence.txt").count(b"\tpresent\t") == 1
        assert b"2024-03-01T10:00:00.500Z\ta.mp4#t=0.500\t21.300005\t-157.9\t" in archive.read("event.txt")
    tracks = (tmp_path / "found/records/viame/a.mp4.csv").read_text().splitlines()[2:]
    assert [line.split(",")[0:3:2] for line in tracks] == [["1", str(frame)] for frame in range(2, 13, 2)]
