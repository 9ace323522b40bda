import numpy as np
import pytest
from flat_sam import FlatSam

from mmhandfish.annotations import load_annotations
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.utils.files import write_json
from mmhandfish.utils.images import write_image

ROWS = ["a.png,crab,80,60", "a.png,star,230,150", "b.png,crab,80,60"]


@pytest.fixture
def model(monkeypatch):
    return FlatSam.install(monkeypatch)


@pytest.fixture
def draw(tmp_path):
    """Write a generated frame: a crab at 60–120, 40–80 and a star at 200–260, 120–180."""

    def draw(name, shift=0):
        image = np.full((240, 320, 3), 90 + ord(name[0]) % 8, np.uint8)
        image[40:80, 60 + shift : 120 + shift], image[120:180, 200:260] = (0, 0, 200), (200, 20, 20)
        write_image(tmp_path / "images" / name, image)

    return draw


@pytest.fixture
def convert(tmp_path, model, draw):
    """Convert rows of a table, or a COCO file's content, into out.json."""
    for name in ("a.png", "b.png", "c.png"):
        draw(name)

    def convert(rows=ROWS, model="any", effort="auto", **options):
        if isinstance(rows, dict):
            write_json(source := tmp_path / "in.json", rows)
        else:
            (source := tmp_path / "in.csv").write_text("\n".join(["image,label,x,y", *rows]))
        annotations = load_annotations(source, tmp_path / "images")
        return SAMPointToBox(model, effort).convert(annotations, str(tmp_path / "out.json"), **options)

    return convert
