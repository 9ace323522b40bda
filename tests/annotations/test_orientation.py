import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as masks

from mmhandfish.annotations.headers import image_headers
from mmhandfish.annotations.orientation import upright_boxes

STORED = [30, 10, 50, 20]  # the animal's box in the stored 200×100 pixels


def as_seen(survey, orientation, name="a.png"):
    """Write the image, and return the animal's mask and box as Pillow turns them upright."""
    image, exif = Image.new("L", (200, 100)), Image.Exif()
    image.paste(255, STORED)
    exif[0x0112] = orientation
    image.save(survey.images / name, exif=exif)
    with Image.open(survey.images / name) as stored:
        upright = ImageOps.exif_transpose(stored)
    return np.asarray(upright) > 0, upright.getbbox()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tools_that_show_pictures_upright(survey, orientation):
    mask, (x1, y1, x2, y2) = as_seen(survey, orientation)
    height, width = mask.shape
    x, y, across, down = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
    offsets = json.dumps((np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [across / 2, down / 2]).tolist())
    rle = {"size": [height, width], "counts": masks.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()}
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "f"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": rle, "attributes": {"occluded": False}}],
    }
    edges = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
    files = {
        "squidle.csv": f'point.media.key,label.name,point.x,point.y,point.polygon\na,f,{x},{y},"{offsets}"\n',
        "a.txt": f"0 {x} {y} {across} {down}\n",
        "a.xml": f"<annotation><object><name>f</name><bndbox>{edges}</bndbox></object></annotation>",
        "dive.csv": f'# metadata,"exported_by: ""dive:python"""\n1,a.png,0,{x1},{y1},{x2},{y2},1,-1,f,1\n',
        "coco.json": json.dumps(coco),
    }
    for name, content in files.items():
        annotations = survey.load(content, name)
        assert survey.boxes(annotations) == [STORED], name
        assert annotations.frames[["width", "height"]].to_numpy().tolist() == [[200, 100]]
    assert survey.boxes(survey.load(json.dumps(annotations.to_coco()), "ours.json")) == [STORED]
    assert upright_boxes([STORED], (200, 100), orientation).tolist() == [[x1, y1, x2, y2]]


@pytest.mark.parametrize(
    "content",
    [
        "Name,Row,Column,Label\na.jpg,15,40,f\n",
        'filename,label_name,shape_name,points\na.jpg,f,Point,"[40,15]"\n',
        "1,a.jpg,0,30,10,50,20,1,-1,f,1\n",
    ],
)
def test_tools_that_ignore_it(survey, content):
    survey.add("a.jpg", orientation=6)
    assert survey.points(survey.load(content)) == [("a.jpg", "f", 40, 15)]


def test_a_table_does_not_say(survey, capsys):
    survey.add("a.jpg", orientation=3)
    assert survey.points(survey.load("image,label,x,y\na,f,40,15\n")) == [("a.jpg", "f", 40, 15)]
    assert "--format table:upright" in capsys.readouterr().err
    assert survey.points(survey.load("image,label,x,y\na,f,40,15\n", format="table:upright"))[0][2:] == (160, 85)


@pytest.mark.parametrize(("size", "points"), [((100, 200), [(15, 60), (160, 85)]), ((200, 100), [(40, 15), (40, 15)])])
def test_the_stated_size_of_a_sideways_image_tells_for_the_whole_file(survey, size, points):
    survey.add("side.jpg", orientation=6)
    survey.add("down.jpg", orientation=3)
    coco = {
        "images": [{"id": 1, "file_name": "side", "width": size[0], "height": size[1]}, {"id": 2, "file_name": "down"}],
        "categories": [{"id": 1, "name": "f"}],
        "annotations": [{"image_id": number, "category_id": 1, "point": [40, 15]} for number in (1, 2)],
    }
    assert [point[2:] for point in survey.points(survey.load(json.dumps(coco), "a.json"))] == points


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_orientation_is_read_from_every_kind_of_file(survey, suffix):
    for orientation in (1, 8):
        survey.add(f"{orientation}.{suffix}", orientation=orientation)
    assert image_headers(survey.images, [f"1.{suffix}", f"8.{suffix}"]).tolist() == [[200, 100, 1], [200, 100, 8]]
