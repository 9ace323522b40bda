from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mmhandfish.annotations.headers import image_headers
from mmhandfish.annotations.matching import match_images
from mmhandfish.utils.errors import InputError

DIVES = ["dive1/IMG_0001.jpg", "dive2/IMG_0001.jpg"]


def match(references, files):
    """A reference is a name, or a name, URL and deployment."""
    rows = [(reference, "", "") if isinstance(reference, str) else reference for reference in references]
    table = pd.DataFrame(rows, columns=["image", "url", "deployment"]).assign(row=range(2, len(rows) + 2))
    return match_images(table, files, Path("points.csv"))


@pytest.mark.parametrize(
    ("references", "files", "expected"),
    [
        ([], ["a.jpg"], []),
        (["a"], [], [None]),
        (["a", "A.JPG", "b", ""], ["x/y/a.jpg"], ["x/y/a.jpg", "x/y/a.jpg", None, None]),
        (["clip.mp4_01", "1.2"], ["clip.mp4_01.png", "1.2.png", "1.3.png"], ["clip.mp4_01.png", "1.2.png"]),
        (["re\u0301cif.jpg"], ["Récif.jpg"], ["Récif.jpg"]),
        (["a.jpg"], ["a.png"], ["a.png"]),
        (["A.jpg"], ["a.png", "a.jpg"], ["a.jpg"]),
        (["a.jpg", "a.png"], ["a.jpg"], ["a.jpg", None]),
        (["https://example.org/x/my%20a.JPG/?size=1"], ["my a.jpg"], ["my a.jpg"]),
        ([r"D:\survey\Dive 02\IMG_0001.JPG", "dive1/IMG_0001"], DIVES, DIVES[::-1]),
        ([("IMG_0001", "", "dive1"), ("IMG_0001", "", "dive2")], DIVES, DIVES),
        ([("key", "https://example.org/dive2/full/IMG_0001.jpg", "")], DIVES, DIVES[1:]),
        (["dive3/IMG_0001.jpg"], DIVES, [None]),
        (["dive2/IMG_0001.jpg"], DIVES[:1], [None]),
        (["north/a.jpg"], ["south/a.jpg", "north/b.jpg"], [None]),
        (["north/a.jpg", "south/a.jpg"], ["south/a.jpg"], [None, "south/a.jpg"]),
        (["C:/ann/dive1/a.jpg", "/home/bo/dive1/a.jpg"], ["dive1/a.jpg"], ["dive1/a.jpg"] * 2),
        (["a.jpg", "gone.jpg"], ["a.jpg", "thumbs/a.jpg"], ["a.jpg", None]),
    ],
)
def test_matches(references, files, expected):
    assert match(references, files) == expected


@pytest.mark.parametrize(
    ("references", "files", "message"),
    [
        (["IMG_0001.jpg"], DIVES, "row 2: 'IMG_0001.jpg' could be dive1/IMG_0001.jpg or dive2/IMG_0001.jpg"),
        (["a"], ["a.jpg", "a.png"], "could be a.jpg or a.png"),
        (DIVES, ["IMG_0001.jpg"], "rows 2 and 3: .* both match IMG_0001.jpg"),
    ],
)
def test_ambiguity_names_both(references, files, message):
    with pytest.raises(InputError, match=message):
        match(references, files)


@pytest.mark.parametrize("seed", range(3))
def test_namesakes_in_many_dives_find_their_own_file_or_none(seed):
    rng = np.random.default_rng(seed)
    paths = [f"{year}/dive{dive}/IMG_{n}.jpg" for year in (2020, 2021) for dive in range(12) for n in range(4)]
    files = [path for path in paths if rng.random() < 0.7]
    spellings = [
        str.upper,
        lambda p: "E:\\" + p.replace("/", "\\"),
        lambda p: f"https://example.org/{p}/",
        lambda p: p[:-4],
    ]
    references = [spellings[rng.integers(4)](path) for path in paths]
    assert match(references, files) == [path if path in files else None for path in paths]


def test_the_same_name_in_two_deployments_without_images(survey):
    annotations = survey.load("image,label,x,y,dive\na.jpg,f,5,5,d1\na.jpg,f,6,6,d2\n")
    assert annotations.rows["image"].tolist() == ["d1/a.jpg", "d2/a.jpg"]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "L", {}),
        ("a.jpg", "RGB", {"progressive": True, "icc_profile": b"\xff\xc0" * 50_000}),
        ("a.png", "RGBA", {}),
        ("a.png", "I;16", {}),
        ("a.tif", "I;16", {}),
        ("a.tiff", "RGBA", {}),
    ],
)
def test_image_kinds(survey, name, mode, options):
    Image.new(mode, (300, 20)).save(survey.images / name, **options)
    annotations = survey.load("point.media.key,label.name,point.x,point.y\na,f,0.5,0.5\n")
    assert survey.points(annotations) == [(name, "f", 150, 10)]


def test_frame_header_is_found_wherever_it_falls(tmp_path):
    names = [f"{length}.jpg" for length in range(800, 1030)]
    for name in names:
        Image.new("L", (9, 5)).save(tmp_path / name, comment=b"x" * int(name[:-4]))
    assert image_headers(tmp_path, names)[:, :2].tolist() == [[9, 5]] * len(names)


def test_damaged_images_are_reported(survey):
    for name, content in {"a.jpg": b"", "b.jpg": b"\xff\xd8\xff\xe0\x00\x00", "c.png": b"\x89PNG"}.items():
        survey.write(content, f"images/{name}")
    annotations = survey.load("image,label,x,y\na,f,5,5\nb,f,5,5\nc,f,5,5\n")
    assert annotations.skipped["reason"].tolist() == ["image not readable"] * 3 and annotations.frames.empty
