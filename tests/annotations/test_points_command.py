import subprocess
import sys

import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.utils.errors import InputError

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from mmhandfish.cli import main; main()"


def test_points_prints_csv_and_a_summary_without_torch(survey):
    survey.add("a.jpg")
    path = survey.write("image,label,x,y\na,fish,5,6\na,=1+1,7,8\ngone,fish,5,5\n")
    command = [sys.executable, "-c", WITHOUT_TORCH, "points", path, "--images", survey.images]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "image,label,x,y\na.jpg,fish,5.0,6.0\na.jpg,'=1+1,7.0,8.0\n"
    assert "1  fish" in result.stderr and ": gone" in result.stderr and "image not found: row 4" in result.stderr


@pytest.mark.parametrize(
    ("format", "message"), [(None, "--images"), ("coco", "not in the coco"), ("x", "unknown format")]
)
def test_format_override(survey, format, message):
    with pytest.raises(InputError, match=message):
        survey.load("point.media.key,label.name,point.x,point.y\na,f,0.5,0.5\n", format=format)


@pytest.mark.parametrize(
    ("name", "format", "rows", "frames"),
    [
        ("biigle/report.zip", "biigle", 510, 5),
        ("coralnet/annotations.csv", "coralnet", 200, 1),
        ("cpce", "cpce", 100, 2),
        ("imageclef/train_2020_boxes.txt", "imageclef", 12082 - 5, 440),
        ("transectmeasure/dot_points.txt", "transectmeasure", 100, 2),
        ("viame/detections.csv", "viame", 40, 14),
    ],
)
def test_real_exports(real_data, name, format, rows, frames):
    annotations = load_annotations(real_data / "exports" / name)
    assert (annotations.format, len(annotations.rows), len(annotations.frames)) == (format, rows, frames)
