import io
import math
import os

import cv2
import numpy as np
import pandas as pd
import pytest
from generated_video import write_video
from typer.testing import CliRunner

from mmhandfish.cli.coral import app
from mmhandfish.enhancement import enhance
from mmhandfish.enhancement.measures import measure, measure_folder
from mmhandfish.enhancement.naturalness import brisque, fit_pristine, niqe
from mmhandfish.enhancement.underwater import uciqe, uiqm
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import write_image


def noise(seed=0, blur=1):
    return cv2.GaussianBlur(np.random.default_rng(seed).integers(0, 256, (288, 384, 3), np.uint8), (0, 0), blur)


def test_brisque_and_niqe_agree_with_other_implementations():
    assert brisque(noise()) == pytest.approx(41.0005, abs=0.01)  # brisque 0.2.0
    assert niqe(noise()) == pytest.approx(8.7629, abs=0.02)  # mmagic 1.2.0, on the grey image


def test_niqe_prefers_what_its_pristine_images_look_like():
    pristine = fit_pristine(noise(seed) for seed in range(1, 9))
    assert niqe(noise(), pristine) < niqe(noise()) < niqe(noise(blur=2), pristine)
    with pytest.raises(InputError, match="12 sharp"):
        fit_pristine([noise(), np.zeros((9, 9, 3), np.uint8)])


def test_uiqm_of_a_flat_colour_has_no_sharpness():
    colourfulness = -0.0268 * math.hypot(150 - 100, (150 + 100) / 2 - 50)
    michelson = (150 - 50) / (150 + 50)
    expected = 0.0282 * colourfulness - 3.5753 * michelson * math.log(michelson)
    assert uiqm(np.full((20, 30, 3), (50, 100, 150), np.uint8)) == pytest.approx(expected, rel=1e-5)


def test_uiqm_of_a_grey_ramp():
    ramp = np.broadcast_to(np.arange(10, 40, dtype=np.uint8)[None, :, None], (10, 30, 3))
    # The gradient is constant but for the first and last columns, where it is 0, so only the middle block is sharp.
    sharpness = 2 * math.log(29 / 20) / 3
    contrast = -sum(9 / total * math.log(9 / total) for total in (29, 49, 69)) / 3
    assert uiqm(ramp) == pytest.approx(0.2953 * sharpness + 3.5753 * contrast, rel=1e-5)


def test_uciqe_of_half_black_and_half_red():
    image = np.zeros((10, 20, 3), np.uint8)
    image[:, 10:, 2] = 255
    lightness, chroma = 0.5324, math.hypot(0.8009, 0.6720)  # sRGB red in CIELAB
    expected = 0.4680 * chroma / 2 + 0.2745 * lightness + 0.2576 * chroma / math.hypot(chroma, lightness) / 2
    assert uciqe(image) == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("side", "level"), [(1, 9), (200, 0), (200, 99)])
def test_an_image_without_texture_has_no_naturalness(side, level):
    scores = measure(np.full((side, side, 3), level, np.uint8))
    assert math.isnan(scores["brisque"]) and math.isnan(scores["niqe"]) and scores["piqe"] == 100


def test_the_command_compares_methods_and_keeps_names_as_text(tmp_path, murky):
    image = murky(0, 100, 200)
    write_image(tmp_path / "=1+1.png", image)
    (tmp_path / "broken.png").write_bytes(b"")
    result = CliRunner().invoke(app, ["quality", str(tmp_path), "--compare", "--workers", "1"])
    table = pd.read_csv(io.StringIO(result.stdout), index_col="method")
    assert table.index.tolist() == ["raw", "rd", "fusion"] and set(table["image"]) == {"'=1+1.png"}
    assert table.loc["rd"].drop("image").to_dict() == pytest.approx(measure(enhance(image, "rd")), abs=1e-4)
    assert "broken.png" in result.stderr


def test_an_interrupted_job_measures_only_what_is_left(tmp_path, murky, monkeypatch):
    for level in range(3):
        write_image(tmp_path / f"{level}.png", np.full((9, 9, 3), level, np.uint8))
    measured = []

    def stop_at_third(image, model):
        measured.append(image.max())
        if len(measured) == 3:
            raise KeyboardInterrupt
        return {"level": image.max().item()}

    monkeypatch.setattr("mmhandfish.enhancement.measures.measure", stop_at_third)
    with pytest.raises(KeyboardInterrupt):
        measure_folder(tmp_path, tmp_path / "q.csv", workers=1)
    measure_folder(str(tmp_path), str(tmp_path / "q.csv"), workers=1)
    assert measured == [0, 1, 2, 2]
    assert (tmp_path / "q.csv").read_bytes() == b"image,method,level\n0.png,raw,0\n1.png,raw,1\n2.png,raw,2\n"


def test_a_foreign_table_is_refused(tmp_path, murky):
    write_image(tmp_path / "a.png", murky())
    (tmp_path / "q.csv").write_text("image,depth\n")
    with pytest.raises(InputError, match="--overwrite"):
        measure_folder(tmp_path, tmp_path / "q.csv")
    assert (tmp_path / "q.csv").read_text() == "image,depth\n"


def test_twelve_bits_an_odd_name_and_a_video_are_all_scored(tmp_path, murky):
    image = murky(0, 64, 96)
    write_image(tmp_path / "8.png", image)
    write_image(tmp_path / os.fsdecode(b"r\xe9cif.png"), np.rint(image * (4095 / 255)).astype(np.uint16))
    write_video(tmp_path / "v.mp4", [image] * 25)
    table = measure_folder(tmp_path, workers=1).set_index("image")
    assert table.index.tolist() == ["8.png", "r%E9cif.png", "v.mp4#t=0.000", "v.mp4#t=0.520"]
    assert table.loc["r%E9cif.png", "uiqm"] == table.loc["8.png", "uiqm"]
