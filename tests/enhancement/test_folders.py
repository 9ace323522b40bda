import json
import os
import resource
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, IptcImagePlugin, PngImagePlugin
from typer.testing import CliRunner

from mmhandfish.cli.coral import app
from mmhandfish.enhancement import enhance
from mmhandfish.enhancement.folders import enhance_folder
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import list_images, read_image, write_image

PIXEL_SCALE = 33550  # a GeoTIFF tag


@pytest.fixture
def raw(tmp_path, murky):
    for seed, name in enumerate(["a.png", "dive 2/a.png", "dive 2/é.bmp"]):
        write_image(tmp_path / "raw" / name, murky(seed))
    return tmp_path / "raw"


def test_mirrors_the_folder_and_adds_no_image(raw, tmp_path):
    result = enhance_folder(raw, tmp_path / "out", "Fusion", workers=2)
    assert result.names == list_images(raw) == list_images(tmp_path / "out")
    for name in result.names:
        assert (read_image(tmp_path / "out" / name) == enhance(read_image(raw / name), "fusion")).all()
    assert result.sheet.read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".webp", ".tif"])
def test_keeps_position_and_camera_and_the_pixel_frame(tmp_path, murky, suffix):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Sirius", ExifTags.Base.Orientation: 6})
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "S", ExifTags.GPS.GPSLatitude: (43.0, 5.0, 1.5)}
    source, target = tmp_path / "raw" / f"a{suffix}", tmp_path / "out" / f"a{suffix}"
    source.parent.mkdir()
    Image.fromarray(murky()).save(source, exif=exif.tobytes())
    enhance_folder(source.parent, target.parent, "fusion")
    with Image.open(target) as saved:
        tags = saved.getexif()
        assert tags[ExifTags.Base.Make] == "Sirius"
        assert tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] == (43, 5, 1.5)
        assert suffix == ".tif" or tags[ExifTags.Base.Orientation] == 6
    assert np.abs(read_image(target).astype(int) - enhance(read_image(source), "fusion")).mean() < 4
    assert target.stat().st_mtime_ns == source.stat().st_mtime_ns


def test_keeps_what_only_one_format_has(tmp_path, murky):
    raw, out = tmp_path / "raw", tmp_path / "out"
    raw.mkdir()
    iptc = b"Photoshop 3.0\x008BIM\x04\x04\0\0\0\0\0\x0a\x1c\x02\x19\x00\x05coral"
    extra = b"\xff\xed" + (len(iptc) + 2).to_bytes(2, "big") + iptc
    Image.fromarray(murky()).save(raw / "a.jpg", xmp=b"<x/>", comment="depth 31", extra=extra)
    text = PngImagePlugin.PngInfo()
    text.add_text("Altitude", "2.1")
    Image.fromarray(murky()).save(raw / "a.png", pnginfo=text)
    deep = Image.fromarray(murky()[..., 1].astype(np.uint16) * 257)
    deep.save(raw / "a.tif", compression="tiff_lzw", tiffinfo={PIXEL_SCALE: (0.5, 0.5, 0.0), 317: 2})
    enhance_folder(raw, out)
    with Image.open(out / "a.jpg") as jpeg, Image.open(out / "a.png") as png, Image.open(out / "a.tif") as tiff:
        assert (jpeg.info["xmp"], jpeg.info["comment"]) == (b"<x/>", b"depth 31")
        assert IptcImagePlugin.getiptcinfo(jpeg)[2, 25] in (b"coral", [b"coral"])
        assert png.text == {"Altitude": "2.1"}
        assert tiff.tag_v2[PIXEL_SCALE] == (0.5, 0.5, 0)
    assert (read_image(out / "a.tif") == enhance(read_image(raw / "a.tif"), "rd")).all()


@pytest.mark.parametrize("out", ["raw", "raw/enhanced", "link", ".", "other", "holds_link"])
def test_never_writes_over_or_among_other_images(raw, tmp_path, murky, out):
    (tmp_path / "link").symlink_to(raw)
    (tmp_path / "holds_link").mkdir()
    (tmp_path / "holds_link" / "dive 2").symlink_to(raw / "dive 2")
    write_image(tmp_path / "other" / "a.png", murky(9))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(InputError, match=r"(?i)choose a"):
        enhance_folder(raw, tmp_path / out)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_resumes_redoes_a_changed_image_and_never_mixes_methods(raw, tmp_path, murky):
    out = tmp_path / "out"
    enhance_folder(raw, out)
    kept = (out / "dive 2/a.png").stat().st_ino
    write_image(raw / "a.png", murky(7))
    os.utime(raw / "a.png", (1e9, 1e9))
    enhance_folder(raw, out)
    assert (out / "dive 2/a.png").stat().st_ino == kept
    assert (read_image(out / "a.png") == enhance(murky(7), "rd")).all()
    with pytest.raises(InputError, match="another method"):
        enhance_folder(raw, out, "fusion")


def test_a_damaged_image_is_named_and_the_rest_are_written(raw, tmp_path):
    (raw / "broken.jpg").write_bytes(b"not an image")
    result = CliRunner().invoke(app, ["enhance", str(raw), "--out", str(tmp_path / "out")])
    assert result.exit_code == 1 and "broken.jpg: not a readable image" in result.stderr
    assert len(list_images(tmp_path / "out")) == 3


def test_a_video_and_an_unplugged_drive_are_named_and_an_odd_name_is_kept(raw, tmp_path):
    (raw / "dive.mp4").touch()
    (raw / "drive").symlink_to(tmp_path / "unplugged")
    odd = os.fsdecode(b"r\xe9cif.png")
    shutil.copy(raw / "a.png", raw / odd)
    result = enhance_folder(str(raw), str(tmp_path / "out"))
    assert sorted(failure.partition(":")[0] for failure in result.failures) == [f"{raw}/dive.mp4", f"{raw}/drive"]
    assert (tmp_path / "out" / odd).read_bytes() == (tmp_path / "out/a.png").read_bytes()


def test_a_full_disk_leaves_no_part_of_a_jpeg(tmp_path, murky):
    write_image(tmp_path / "raw/a.jpg", murky(0, 100, 100))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"a\.jpg"):
            enhance_folder(tmp_path / "raw", tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list((tmp_path / "out").glob("*.jpg")) == []
    enhance_folder(tmp_path / "raw", tmp_path / "out")
    assert read_image(tmp_path / "out/a.jpg").shape == (100, 100, 3)


def test_a_truncated_image_in_a_folder_of_version_1_is_mended(raw, tmp_path):
    out = shutil.copytree(raw, tmp_path / "out")
    (out / "enhancement.json").write_text(json.dumps({"version": 1, "method": "rd", "images": "../raw"}))
    os.truncate(out / "a.png", 100)
    shutil.copystat(raw / "a.png", out / "a.png")
    enhance_folder(raw, out)
    assert (read_image(out / "a.png") == enhance(read_image(raw / "a.png"), "rd")).all()


def test_a_retouched_image_or_another_method_needs_overwrite(raw, tmp_path, murky):
    out = tmp_path / "out"
    enhance_folder(raw, out)
    write_image(out / "a.png", murky(5))
    with pytest.raises(InputError, match=r"a\.png.*--overwrite"):
        enhance_folder(raw, out)
    assert (read_image(out / "a.png") == murky(5)).all()
    for name in enhance_folder(raw, out, "fusion", overwrite=True).names:
        assert (read_image(out / name) == enhance(read_image(raw / name), "fusion")).all()
