import pandas as pd
import pytest
from generated_results import frame, save, seafloor, write_scan
from generated_video import write_video

from mmhandfish.results.findings import Findings

COLUMNS = ["image", "label", "x1", "y1", "x2", "y2", "score", "verdict", "sighting", "decided"]
MARKS = [
    ("dive7/f2.jpg", "fish", 10, 20, 50.5, 60, 0.9, "yes", 1, "2025-01-02T10:00:00Z"),
    ("dive7/f10.jpg", "fish", 30, 20, 70, 60, 0.8, "yes", 1, "2025-01-02T09:00:00Z"),
    ("dive7/f2.jpg", "crab", 200, 100, 320, 240, None, "yes", 2, "2025-01-02T11:00:00Z"),
    ("clip.mp4#t=0.500", "ray", 100, 100, 140, 130, 0.6, "yes", 3, "2025-01-02T12:00:00Z"),
    ("clip.mp4#t=1.000", "ray", 90, 100, 130, 130, 0.7, "yes", 3, "2025-01-02T12:00:00Z"),
    ("dive7/doubt.png", "ray", 5, 5, 25, 25, 0.5, "unsure", 4, "2025-01-02T13:00:00Z"),
    ("dive7/rope.png", "fish", 5, 5, 25, 25, 0.4, "no", 0, "2025-01-02T14:00:00Z"),
]
NAMES = ["clip.mp4#t=0.000", "clip.mp4#t=0.500", "clip.mp4#t=1.000"]
NAMES += [f"dive7/{name}" for name in ("doubt.png", "empty.tif", "f10.jpg", "f2.jpg", "rope.png", "unseen.png")]


@pytest.fixture
def findings(tmp_path):
    """Three animals, in a video and stills that lie 30 m apart. f2, doubt and empty were searched in full."""
    write_video(tmp_path / "images/clip.mp4", [seafloor(n) for n in range(6)], rate=4, options={"preset": "ultrafast"})
    frames = []
    for n, name in enumerate(NAMES):
        if "#" not in name:
            save(tmp_path / "images" / name, seafloor(n + 10))
        position, time = (-43.123456 - n * 0.00027, 147.987654), f"2024-03-01T10:15:0{n}+11:00"
        frames.append(frame(name, [], position, time=time, depth=21.7, altitude=2.0))
    marks = pd.DataFrame(MARKS, columns=COLUMNS).eval("x = (x1 + x2) / 2\ny = (y1 + y2) / 2")
    marks = marks.assign(key=marks["image"] + marks["label"], reviewer="Ana")
    searched = ["dive7/f2.jpg", "dive7/doubt.png", "dive7/empty.tif"]
    return Findings(write_scan(tmp_path / "scan", frames, tmp_path / "images"), marks, searched)
