import os

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import content_id, find_frames, image_size, list_images, read_image
from mmhandfish.utils.outputs import claim
from mmhandfish.utils.sensor import demosaicing

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 64, 3), np.uint8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("bits", [8, 16])
def test_the_stored_pixels_come_back_whatever_the_orientation(tmp_path, suffix, orientation, bits):
    exif = Image.Exif()
    exif[0x0112] = orientation
    grey = PIXELS[..., 0]
    Image.fromarray(PIXELS if bits == 8 else grey.astype(np.uint16) * 257).save(tmp_path / f"a{suffix}", exif=exif)
    assert image_size(tmp_path / f"a{suffix}") == (64, 40)
    assert np.array_equal(
        read_image(tmp_path / f"a{suffix}"), PIXELS[..., ::-1] if bits == 8 else np.dstack([grey] * 3)
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.05, 0.7])
def test_a_truncated_image_is_an_error(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(PIXELS).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut"):
        read_image(path)


def test_listing_is_nested_and_leaves_out_hidden_and_other_files(tmp_path):
    for name in ("b/1.JPG", "a/1.jpg", "a/._1.jpg", ".trash/2.jpg", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == ["a/1.jpg", "b/1.JPG"]


SCENE = cv2.resize(np.random.default_rng(1).integers(0, 120, (6, 8, 3), np.uint8) + np.uint8([130, 70, 0]), (96, 64))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
    return path


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_any_depth_in_16_bits_looks_like_its_8_bit_copy(tmp_path, suffix):
    copies = {bits: np.round(SCENE / 255 * (2**bits - 1)).astype(np.uint16) for bits in (8, 10, 12, 14, 16)}
    for path in [save(tmp_path / f"{bits}{suffix}", pixels) for bits, pixels in copies.items()]:
        assert np.array_equal(read_image(path), SCENE)


def test_a_dark_frame_among_bright_ones_stays_dark(tmp_path):
    for number, dimmed in enumerate([1, 1, 8, 1]):
        save(tmp_path / f"{number}.png", SCENE.astype(np.uint16) * 16 // dimmed)
    assert np.abs(read_image(tmp_path / "2.png") - SCENE / 8).max() <= 1


def test_a_dark_16_bit_copy_and_a_clock_in_the_first_row(tmp_path):
    assert np.array_equal(read_image(save(tmp_path / "a/dark.png", SCENE // 8 * np.uint16(257))), SCENE // 8)
    stamped = np.round(SCENE / 255 * 4095).astype(np.uint16)
    stamped[0, :4] = 60_000
    assert np.array_equal(read_image(save(tmp_path / "b/stamped.png", stamped))[1:], SCENE[1:])


def test_a_tiff_with_a_plane_for_each_colour(tmp_path):
    planes = np.round(SCENE / 255 * 4095).astype(np.uint16).transpose(2, 0, 1)[::-1]
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    assert np.array_equal(read_image(tmp_path / "a.tif"), SCENE)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "grbg", "gbrg"])
@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(16), np.uint8([1, 1, 1])])
def test_a_bayer_mosaic_is_named_or_demosaiced(tmp_path, pattern, gain):
    mosaic = np.empty(SCENE.shape[:2], np.uint8)
    for cell, colour in enumerate(pattern):
        mosaic[cell // 2 :: 2, cell % 2 :: 2] = SCENE[cell // 2 :: 2, cell % 2 :: 2, "bgr".index(colour)]
    path = save(tmp_path / "raw.tif", mosaic[..., None] * gain)
    with demosaicing(pattern.upper()):
        assert np.abs(read_image(path).astype(int) - SCENE).mean() < 1.5
    with pytest.raises(InputError, match=r"Bayer mosaic.*--bayer"):
        read_image(path)


def test_a_grey_camera_with_uneven_columns_is_no_mosaic(tmp_path):
    grey = SCENE[..., 1] + np.uint8([0, 9] * 48)
    assert np.array_equal(read_image(save(tmp_path / "grey.png", grey))[..., 0], grey)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif"])
def test_a_content_id_follows_the_picture_and_not_its_name(tmp_path, suffix):
    large = np.tile(PIXELS, (12, 12, 1))
    first = content_id(save(tmp_path / f"a{suffix}", large))
    assert content_id(str(save(tmp_path / f"moved/b{suffix}", large))) == first
    large[240:244, 300:304] = 0
    assert content_id(save(tmp_path / f"a{suffix}", large)) != first


def test_geotagging_keeps_a_jpegs_id(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8825)[1] = "S"
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg")
    Image.fromarray(PIXELS).save(tmp_path / "b.jpg", exif=exif, comment="dive 7")
    assert content_id(tmp_path / "a.jpg") == content_id(tmp_path / "b.jpg")


def test_links_add_each_frame_once(tmp_path):
    for name in ("survey/dive7/1.png", "drive/dive8/1.png", "drive/2.png", "beside/3.png"):
        save(tmp_path / name, PIXELS)
    links = {"a_latest": "dive7", "dive7/loop": "..", "up": "..", "best.png": "dive7/1.png", "2.png": "../drive/2.png"}
    for link, target in (links | {"dive8": "../drive/dive8", "last": "dive8", "twin.png": "2.png"}).items():
        (tmp_path / "survey" / link).symlink_to(target)
    assert find_frames(tmp_path / "survey") == (["2.png", "dive7/1.png", "dive8/1.png"], {})


def test_what_cannot_be_listed_is_named(tmp_path, monkeypatch, capsys):
    def scandir(path, real=os.scandir):
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return real(path)

    for name in ("a.png", "locked/b.png"):
        save(tmp_path / name, PIXELS)
    (tmp_path / "dive.mp4").touch()
    (tmp_path / "usb").symlink_to(tmp_path / "unplugged")
    (tmp_path / "self").symlink_to("self")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert list_images(tmp_path) == ["a.png"]
    said = capsys.readouterr().err
    assert all(f"Left out {name}: " in said for name in ("locked", "dive.mp4", "usb", "self"))


def test_frames_in_a_form_that_is_not_read_are_named_unless_they_have_a_copy(tmp_path):
    for name in ("both/1.jpg", "both/1.CR2", "both.zip", "raw/1.NEF", "raw/2.NEF", "raw/._3.NEF", "dive9.zip"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    names, left_out = find_frames(tmp_path)
    assert (names, list(left_out)) == (["both/1.jpg"], ["dive9.zip", "raw/1.NEF"])
    assert "nor are 1 more" in left_out["raw/1.NEF"]


def test_the_products_own_pictures_are_no_frames(tmp_path):
    for name in ("dive/1.png", "old_run/samples/sample_00.jpg", "old_run/loss.png", "old_scores/evaluation.png"):
        save(tmp_path / name, PIXELS)
    for name in ("old_run/run.json", "old_run/model.safetensors", "old_scores/evaluation.json"):
        (tmp_path / name).touch()
    for folder in (tmp_path / "results", tmp_path / "dive"):
        with claim(folder, ["map.png", "crops"], kind="records") as outputs, outputs.write("map.png") as temporary:
            save(temporary, PIXELS)
            save(outputs.subfolder("crops") / "1.png", PIXELS)
    with claim(tmp_path / "clear", ["1.png"], kind="enhanced") as outputs, outputs.write("1.png") as temporary:
        save(temporary, PIXELS)
    assert list_images(tmp_path) == ["clear/1.png", "dive/1.png"]
    assert list_images(tmp_path / "results/crops") == ["1.png"]


def test_a_name_that_is_not_utf8_is_listed_as_text_and_read(tmp_path):
    save(tmp_path / os.fsdecode(b"r\xe9cif/\xe0 1.png"), PIXELS)
    save(tmp_path / "50%E9.png", SCENE)
    assert list_images(tmp_path) == ["50%E9.png", "r%E9cif/%E0 1.png"]
    assert np.array_equal(read_image(tmp_path / "r%E9cif/%E0 1.png"), PIXELS)
    assert np.array_equal(read_image(tmp_path / "50%E9.png"), SCENE)
