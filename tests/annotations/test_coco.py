import json

import numpy as np
import pytest
from pycocotools import mask as masks
from pycocotools.coco import COCO

from mmhandfish.utils.errors import InputError


def coco(*annotations, **changes):
    images = [{"id": i, "file_name": name, "width": 200, "height": 100} for i, name in ((7, "a.jpg"), (3, "empty.jpg"))]
    categories = [{"id": 9, "name": "b", "supercategory": "Biota"}, {"id": 2, "name": "a"}]
    records = [{"id": i, "image_id": 7, "category_id": 2} | a for i, a in enumerate(annotations, 1)]
    return json.dumps({"images": images, "annotations": records, "categories": categories} | changes)


def test_images_without_animals_are_kept(survey):
    for content in (coco(), coco({"bbox": [1, 2, 3, 4]})):
        annotations = survey.load(content, "a.json").select(["b"])
        assert [image["file_name"] for image in annotations.to_coco()["images"]] == ["a.jpg", "empty.jpg"]


def test_classes_follow_their_names_not_their_order(survey):
    annotations = survey.load(coco({"bbox": [1, 2, 3, 4]}, {"bbox": [5, 6, 7, 8], "category_id": 9}), "a.json")
    for order in (["a", "b"], ["b", "a"]):
        written = annotations.select(order).to_coco()
        names = {category["id"]: category["name"] for category in written["categories"]}
        assert list(names.values()) == order
        assert [(names[a["category_id"]], a["bbox"][0]) for a in written["annotations"]] == [("a", 1), ("b", 5)]


def test_our_keys_survive(survey):
    own = {"bbox": [1.1, 2.2, 3.3, 4.4], "point": [2, 3], "point_id": "p-1", "quality": 0.8, "iscrowd": 1, "score": 0.5}
    written = survey.load(coco(own, info={"exhaustive": False}), "a.json").to_coco()
    assert written["annotations"][0].items() >= own.items() and written["images"][0]["id"] == 7
    again = survey.load(json.dumps(written), "b.json")
    assert again.to_coco() == written and not again.exhaustive


def test_bare_points_stay_bare(survey):
    written = survey.load("image,label,x,y,lat\na.jpg,fish,5,6,-43.5\n").to_coco()
    again = survey.load(json.dumps(written), "a.json")
    assert survey.points(again) == [("a.jpg", "fish", 5, 6)] and survey.boxes(again) == []
    assert again.frames["lat"].tolist() == [-43.5]


def test_thin_masks_and_two_vertex_outlines_are_valid_or_reported(survey):
    mask = np.zeros((100, 200), np.uint8, order="F")
    mask[10:20, 50] = 1
    rle = {"size": [100, 200], "counts": masks.encode(mask)["counts"].decode()}
    shapes = [rle, [[5, 5, 9, 9]], [[5, 5, 5, 9]], [[1, 2, 3, 4, 5]], {"size": [100, 200], "counts": [5010, 10, 14980]}]
    thin = {"bbox": [5, 5, 1, 9], "segmentation": [[5, 5, 5, 9, 5, 13]]}
    annotations = survey.load(coco(*({"segmentation": shape} for shape in shapes), thin), "a.json")
    assert survey.boxes(annotations) == [[50, 10, 51, 20], [5, 5, 9, 9], [50, 10, 51, 20], [5, 5, 6, 14]]
    assert list(survey.reasons(annotations)) == [3, 4]
    assert mask[int(annotations.rows["y"][0]), int(annotations.rows["x"][0])]
    written = COCO(survey.write(json.dumps(annotations.to_coco()), "out.json"))
    assert [masks.area(written.annToRLE(a)) for a in written.anns.values() if "segmentation" in a] == [10, 10]


def test_two_animals_in_one_image_keep_their_own_outlines(survey):
    squares = [[[x, 10, x + 20, 10, x + 20, 30, x, 30]] for x in (10, 20)]
    rows = survey.load(coco(*({"segmentation": square} for square in squares)), "a.json").rows
    assert rows["outline"].tolist() == squares and rows["x"].tolist() == [20, 30]


def test_a_size_that_differs_from_the_file_names_the_image(survey):
    survey.add("a.jpg", size=(100, 200))
    with pytest.raises(InputError, match=r"a.jpg is 100×200 px, but was annotated as 200×100"):
        survey.load(coco(), "a.json")


def test_dangling_ids_are_reported(survey):
    box = {"bbox": [1, 2, 3, 4]}
    annotations = survey.load(coco(box | {"image_id": 99}, box | {"category_id": 99}, box), "a.json")
    assert survey.reasons(annotations) == {1: "its image_id is not listed", 2: "its category_id is not listed"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (coco(info={"mmhandfish_format": 2}), "newer mmhandfish"),
        (coco(images=[{"id": 1}]), "image 1 has no 'file_name'"),
        (coco(images=[{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}]), "another image has its id"),
        (coco({"bbox": [1, 2]}), "annotation 1 is malformed"),
        (coco({"bbox": [0.1, 0.2, 0.3, 0.4]}), "look like fractions"),
        (coco()[:-5], "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_faults(survey, content, message):
    with pytest.raises(InputError, match=message):
        survey.load(content, "a.json")


@pytest.mark.parametrize("outline", [{"size": [100, 200], "counts": [5, 99_999]}, {"size": [2, 2], "counts": [4]}, "a"])
def test_malformed_outlines_are_reported(survey, outline):
    annotations = survey.load(coco({"bbox": [1, 2, 3, 4], "segmentation": outline}), "a.json")
    assert survey.reasons(annotations) == {1: "the outline is malformed"}


@pytest.mark.parametrize(
    "shape",
    [{"bbox": [5, 6, 0, 0]}, {"keypoints": [0, 0, 0, 5, 6, 2]}, {"bbox": [0, 0, 0, 0], "keypoints": [5, 6, 1]}],
)
def test_ways_to_hold_a_point(survey, shape):
    annotations = survey.load(coco(shape), "a.json")
    assert survey.points(annotations) == [("a.jpg", "a", 5, 6)] and survey.boxes(annotations) == []


def test_a_rotated_box_is_turned_once(survey):
    annotations = survey.load(coco({"bbox": [80, 40, 40, 20], "attributes": {"rotation": 30}}), "a.json")
    across, down = 20 * 3**0.5 / 2 + 5, 10 * 3**0.5 / 2 + 10
    for read in (annotations, survey.load(json.dumps(annotations.to_coco()), "b.json")):
        assert survey.boxes(read) == [pytest.approx([100 - across, 50 - down, 100 + across, 50 + down])]
