import errno
import resource

import pytest
from matplotlib.figure import Figure

from mmhandfish.utils.figures import save_figure


@pytest.fixture
def figure():
    figure = Figure()
    figure.subplots().plot(range(500), "o", label="rays")
    return figure


def test_a_pdf_has_truetype_fonts(figure, tmp_path):
    save_figure(figure, tmp_path / "a.pdf")
    assert b"/CIDFontType2" in (content := (tmp_path / "a.pdf").read_bytes()) and b"/Type3" not in content


@pytest.mark.parametrize("room", [100, 2000, 6000])
def test_a_lack_of_room_is_the_systems_own_error(figure, tmp_path, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError) as error:
            save_figure(figure, tmp_path / "a.pdf")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.errno == errno.EFBIG
