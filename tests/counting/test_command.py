import json

import numpy as np
import pytest
from typer.testing import CliRunner

from mmhandfish.cli import app
from mmhandfish.review.scans import ScanReview


@pytest.fixture
def scan(tmp_path):
    """Two dives of 20 frames, with one box in each frame."""
    images = [{"id": n, "file_name": f"dive{n // 20}/{n}.jpg", "width": 99, "height": 99} for n in range(40)]
    found = [{"image_id": n, "category_id": 1, "bbox": [9, 9, 9, 9], "score": 0.5} for n in range(40)]
    coco = {"images": images, "annotations": found, "categories": [{"id": 1, "name": "fish"}]}
    (tmp_path / "detections.json").write_text(json.dumps(coco))
    return tmp_path


def estimate(scan, *options):
    result = CliRunner().invoke(app, ["estimate", str(scan), "--json", *options], catch_exceptions=False)
    return json.loads(result.stdout)


def test_from_a_minimum_to_an_estimate_to_an_exact_count(scan):
    """Every frame holds an animal under its box, and one without a box."""
    review = ScanReview(scan)
    review.decide(review.ranked(0, 40), "yes")
    assert [estimate(scan)[key] for key in ("found", "estimate", "low", "high")] == [40, None, 40, None]

    def search(count):
        for image in review.sample(count):
            review.decide(review.in_frame(image), "yes")  # again, which must not make the animal new
            review.add(image, "fish", (80, 80))
            review.finish(image)

    search(10)
    count = estimate(scan)
    assert (count["found"], count["searched"], count["estimate"]) == (50, 10, pytest.approx(80, abs=1))
    assert count["low"] < 80 < count["high"]

    search(30)
    count = estimate(scan, "--by", "folder", "--footprint", "4")
    totals = [[row[key] for key in ("found", "estimate", "low", "high", "density")] for row in count["rows"]]
    assert np.array_equal(totals, [[80] * 4 + [0.5], [40] * 4 + [0.5], [40] * 4 + [0.5]])
    assert count == json.loads((scan / "estimate.json").read_text())
