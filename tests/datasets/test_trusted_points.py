import pytest

from mmhandfish.annotations import load_annotations
from mmhandfish.datasets.trusted_points import trust_points
from mmhandfish.utils.files import write_json

SQUARE, AT_THE_EDGE = [80, 80, 120, 120], [0, 80, 25, 120]


@pytest.mark.parametrize(
    ("size", "quality", "from_point", "x", "replaced_by"),
    [
        (50, 0.1, True, 100, SQUARE),
        (150, 0.1, True, 100, SQUARE),
        (150, 0.1, True, 5, AT_THE_EDGE),
        (10, 0.1, True, 100, SQUARE),
        (150, 0.3, True, 100, None),
        (10, 0.3, True, 100, None),
        (150, 0.1, False, 100, None),
    ],
)
def test_only_a_models_doubtful_box_is_replaced(tmp_path, size, quality, from_point, x, replaced_by):
    usual = {"bbox": [0, 0, 40, 40], "point": [20, 20], "quality": 0.5, "box_from_point": True}
    odd = {"bbox": [0, 0, size, size], "point": [x, 100], "quality": quality, "box_from_point": from_point}
    odd["segmentation"] = [[0, 0, size, 0, size, size, 0, size]]
    records = [{"id": n, "image_id": 1, "category_id": 1} | record for n, record in enumerate([usual, usual, odd], 1)]
    images = [{"id": 1, "file_name": "a.jpg", "width": 300, "height": 200}]
    write_json(tmp_path / "a.json", {"images": images, "annotations": records, "categories": [{"id": 1, "name": "a"}]})

    rows = trust_points(load_annotations(tmp_path / "a.json"))
    assert rows[["x1", "y1", "x2", "y2"]].to_numpy().round(6).tolist() == [
        *[[0, 0, 40, 40]] * 2,
        replaced_by or [0, 0, size, size],
    ]
    assert (rows["outline"][2] is None) == bool(replaced_by)
