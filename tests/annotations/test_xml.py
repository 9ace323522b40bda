"""Pascal VOC and CVAT."""

import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.annotations.geometry import decode_mask
from mmhandfish.utils.errors import InputError

BNDBOX = "<bndbox><xmin>{}</xmin><ymin>40</ymin><xmax>120</xmax><ymax>60</ymax></bndbox>"


def voc(*objects, name="a.jpg"):
    body = "".join(f"<object><name>ray</name>{inner}</object>" for inner in objects)
    size = "<size><width>200</width><height>100</height></size>"
    return f'<?xml version="1.0"?>\n<annotation verified="no"><filename>{name}</filename>{size}{body}</annotation>'


def cvat(*shapes):
    images = f'<image id="0" name="d/a.jpg" width="200" height="100">{"".join(shapes)}</image><image name="d/b.jpg"/>'
    return f"<annotations><version>1.1</version><meta><task><id>1</id></task></meta>{images}</annotations>"


def test_voc_folder(survey):
    survey.add("JPEGImages/a.jpg", "JPEGImages/renamed.jpg", "JPEGImages/empty.jpg")
    part = f"<part><name>fin</name>{BNDBOX.format(110)}</part>"
    survey.write(
        voc(part + BNDBOX.format(80), "<difficult>1</difficult>" + BNDBOX.format(9)), "images/Annotations/a.xml"
    )
    survey.write(voc(BNDBOX.format(100)), "images/Annotations/renamed.xml")
    survey.write(voc(name="empty.jpg"), "images/Annotations/empty.xml")
    annotations = load_annotations(survey.images)
    assert annotations.rows["image"].str.removeprefix("JPEGImages/").tolist() == ["a.jpg", "a.jpg", "renamed.jpg"]
    assert survey.boxes(annotations) == [[80, 40, 120, 60], [9, 40, 120, 60], [100, 40, 120, 60]]
    assert [a["iscrowd"] for a in annotations.to_coco()["annotations"]] == [0, 1, 0] and len(annotations.frames) == 3


@pytest.mark.parametrize(
    "inner",
    [
        BNDBOX.format(80) + "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>",
        "<robndbox><cx>100</cx><cy>50</cy><w>40</w><h>20</h><angle>1.5707963268</angle></robndbox>",
        "<polygon><x1>90</x1><y1>30</y1><x2>110</x2><y2>30</y2><x3>100</x3><y3>70</y3></polygon>",
    ],
)
def test_voc_shapes(survey, inner):
    annotations = survey.load(voc(inner), "0001.xml")
    assert survey.boxes(annotations) == [[90, 30, 110, 70]]


def test_voc_fault(survey):
    with pytest.raises(InputError, match=r"a.xml: object 2 is malformed"):
        survey.load(voc(BNDBOX.format(1), BNDBOX.format("")), "a.xml")


@pytest.mark.parametrize(
    ("shape", "points", "boxes"),
    [
        ('<box label="f" xtl="80" ytl="40" xbr="120" ybr="60"/>', [(100, 50)], [[80, 40, 120, 60]]),
        ('<box label="f" xtl="80" ytl="40" xbr="120" ybr="60" rotation="270"/>', [(100, 50)], [[90, 30, 110, 70]]),
        ('<ellipse label="f" cx="100" cy="50" rx="20" ry="10" rotation="90"/>', [(100, 50)], [[90, 30, 110, 70]]),
        ('<polygon label="f" points="10,10;30,10;30,30;10,30"/>', [(20, 20)], [[10, 10, 30, 30]]),
        ('<polyline label="f" points="10,10;10,40;20,40"/>', [(10, 30)], [[10, 10, 20, 40]]),
        ('<points label="f" points="5,6;7,8"/>', [(5, 6), (7, 8)], []),
        ('<skeleton label="f"><points points="5,6"/><points points="9,9" outside="1"/></skeleton>', [(5, 6)], []),
    ],
)
def test_cvat_shapes(survey, shape, points, boxes):
    annotations = survey.load(cvat(shape), "annotations.xml")
    assert survey.points(annotations) == [("d/a.jpg", "f", *point) for point in points]
    assert survey.boxes(annotations) == [pytest.approx(box) for box in boxes]
    assert annotations.frames.index.tolist() == ["d/a.jpg", "d/b.jpg"]


def test_cvat_masks_tags_and_guesses(survey):
    mask = '<mask label="f" rle="1, 2, 0, 1, 2" left="10" top="20" width="3" height="2"/>'
    annotations = survey.load(
        cvat(mask, '<tag label="sand"/>', '<points label="f" points="5,6" source="auto"/>'), "a.xml"
    )
    pixels = decode_mask(annotations.rows["outline"][0])
    assert pixels[20:22, 10:13].tolist() == [[0, 1, 1], [1, 0, 0]] and pixels.sum() == 3
    assert annotations.frames["finished"].tolist() == [False, True]
    assert survey.reasons(annotations) == {
        2: "no position (a whole-frame label)",
        3: "a machine's guess that nobody has confirmed",
    }
