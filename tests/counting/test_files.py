import json

import pandas as pd
import pytest
from PIL import Image

from mmhandfish.counting import count_animals
from mmhandfish.counting.figure import plot
from mmhandfish.counting.files import write_count
from mmhandfish.utils.errors import InputError

NAMES = [f"{dive}/{number}.jpg" for dive in ("=a$_$", "récif") for number in range(50)]


@pytest.fixture
def count(tally):
    return count_animals(tally(NAMES, [(0, 10), (20, 0), (70, 0)], range(10)), footprint=2)


def test_the_files_hold_the_count(count, tmp_path):
    table, data, picture, _ = write_count(count, str(tmp_path))
    rows = pd.read_csv(table, encoding="utf-8-sig").fillna(-1)[["dive", "found", "estimate", "density"]]
    assert rows.to_numpy().tolist() == [["(all)", 3, 12, 0.06], ["'=a$_$", 2, 11, 0.11], ["récif", 1, -1, -1]]
    assert json.loads(data.read_text())["share_found"] == pytest.approx(3 / 12)
    assert Image.open(picture).width == 7 * 300


def test_the_figure_shows_what_was_found_and_estimated(count):
    axes = plot(count).axes[0]
    assert [bar.get_width() for bar in axes.containers[0]] == [3, 2, 1]
    assert list(axes.containers[1].lines[0].get_xdata()[:2]) == pytest.approx([12, 11])
    assert [text.get_text() for text in axes.get_yticklabels()] == ["fish", "=a$_$", "récif"]


def test_a_foreign_table_is_kept(count, tmp_path):
    (tmp_path / "estimate.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        write_count(count, tmp_path)
    assert [path.read_text() for path in tmp_path.glob("estimate.*")] == ["mine"]
