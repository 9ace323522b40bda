from fractions import Fraction

import numpy as np
import pytest
from generated_video import number_of, numbered, write_video

from mmhandfish.utils import video as videos
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import content_id, find_frames, frame_exists, image_size, list_frames, read_image
from mmhandfish.utils.video import open_video

X265 = {"x265-params": "log-level=none:pools=none:frame-threads=1", "preset": "ultrafast"}
KINDS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "h264.MTS": {},
    "h264.avi": {},
    "open_gop.mp4": {"options": {"x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}},
    "open_gop.ts": {"options": {"x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}},
    "intra_refresh.ts": {"options": {"x264-params": "intra-refresh=1:bframes=0:scenecut=0"}},
    "interlaced.mts": {"options": {"flags": "+ildct+ilme"}},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "h265.mp4": {"codec": "libx265", "options": X265},
    "h265_10_bits.mkv": {"codec": "libx265", "options": X265, "pixels": "yuv420p10le"},
    "prores.mov": {"codec": "prores", "pixels": "yuv422p10le"},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
}


@pytest.mark.parametrize("name", KINDS)
def test_a_name_gives_its_frame_however_it_is_reached(tmp_path, name):
    path = write_video(tmp_path / name, numbered(60), **KINDS[name])
    video = open_video(path)
    assert video.times() == pytest.approx(np.arange(60) / 25) and not video.damage
    in_order = list(video.read(video.times()))
    assert [number_of(picture) for picture in in_order] == list(range(60))
    names = list_frames(tmp_path, every=0.5)
    assert names == [f"{name}#t={seconds}" for seconds in ("0.000", "0.520", "1.000", "1.520", "2.000")]
    for number in np.random.default_rng(0).permutation(60)[:25]:
        picture = read_image(f"{path}#t={number / 25:.3f}")
        assert number_of(picture) == number
        assert np.array_equal(picture, in_order[number]) or "refresh" in name  # which has no true keyframes


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate(tmp_path, name):
    times = [0, 0.033, 0.07, 0.4, 2.1, 2.12, 2.6]
    write_video(tmp_path / name, numbered(7), times=times)
    assert list_frames(tmp_path) == [f"{name}#t={seconds}" for seconds in ("0.000", "2.100", "2.600")]
    on_show = [number_of(read_image(f"{tmp_path / name}#t={seconds}")) for seconds in (0.07, 1.9, 2.1, 2.11, 2.7)]
    assert on_show == [2, 3, 4, 4, 6]
    assert frame_exists(tmp_path / f"{name}#t=2.600") and not frame_exists(tmp_path / f"{name}#t=9.000")


def test_times_that_are_not_whole_milliseconds(tmp_path):
    write_video(tmp_path / "a.mov", numbered(40), rate=Fraction(30000, 1001))
    names = list_frames(tmp_path, every=0.01)
    assert names[:3] == ["a.mov#t=0.000", "a.mov#t=0.033", "a.mov#t=0.067"]
    assert [number_of(read_image(tmp_path / name)) for name in names] == list(range(40))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_camera_with_wide_pixels_is_shown_upright_and_square(tmp_path, turns):
    [picture] = numbered(1)
    write_video(tmp_path / "a.mp4", [picture] * 2, rotation=90 * turns, aspect=Fraction(2), options={"crf": "1"})
    expected = np.rot90(picture.repeat(2, axis=1), turns)
    assert image_size(tmp_path / "a.mp4#t=0.000") == expected.shape[1::-1]
    assert np.abs(read_image(tmp_path / "a.mp4#t=0.000").astype(int) - expected).mean() < 8


def test_interlacing_leaves_no_comb(tmp_path):
    woven = np.zeros((64, 96, 3), np.uint8)
    woven[::2, 16:32], woven[1::2, 64:80] = (0, 0, 200), (0, 0, 200)  # a red bar that moves between the fields
    write_video(tmp_path / "a.mts", [woven] * 30, pixels="yuv422p", options={"flags": "+ildct+ilme", "crf": "1"})
    picture = read_image(tmp_path / "a.mts#t=0.040").astype(int)
    assert np.abs(picture[:, 20:28] - (0, 0, 200)).max() < 12 and picture[:, 40:].max() < 12


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_file_that_is_cut_off_gives_its_start_and_is_named(tmp_path, name):
    path = write_video(tmp_path / name, numbered(150), muxer={"movflags": "faststart"} if "mp4" in name else None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    names, left_out = find_frames(tmp_path, every=1)
    assert [number_of(read_image(tmp_path / name)) for name in names[:2]] == [0, 25] and len(names) < 5
    assert "should last 6.0 s" in left_out[name]


def test_damage_in_the_middle_costs_only_the_frames_near_it(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(150))
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 1500] = bytes(1500)
    path.write_bytes(data)
    pictures = list(open_video(path).read(np.arange(150) / 25))
    lost = [number for number, picture in enumerate(pictures) if isinstance(picture, InputError)]
    assert 0 < len(lost) < 50 < min(lost) <= max(lost) < 130
    assert all(number_of(picture) == number for number, picture in enumerate(pictures) if number not in lost)


@pytest.mark.parametrize("name", ["h264.mkv", "h264.MTS", "h265.mp4"])
def test_a_hole_that_the_decoder_passes_over_is_named(tmp_path, name):
    path = write_video(tmp_path / name, numbered(150), **KINDS[name])
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 800] = bytes(800)
    path.write_bytes(data)
    assert "missing or damaged" in find_frames(tmp_path).left_out[name]


def test_recordings_that_were_joined_are_named(tmp_path):
    path = write_video(tmp_path / "a.mts", numbered(50))
    path.write_bytes(path.read_bytes() * 2)
    assert "clock starts again" in find_frames(tmp_path).left_out["a.mts"]
    assert number_of(read_image(f"{path}#t=1.000")) == 25


@pytest.mark.parametrize("content", [b"", b"text", b"ffconcat version 1.0\nfile other.mp4\n"])
def test_what_is_no_video_is_named(tmp_path, content):
    write_video(tmp_path / "other.mp4", numbered(1))
    (tmp_path / "a.mp4").write_bytes(content)
    names, left_out = find_frames(tmp_path)
    assert names == ["other.mp4#t=0.000"] and left_out["a.mp4"].startswith("not a readable video")


def test_a_stored_index_serves_a_moved_file(tmp_path, monkeypatch):
    monkeypatch.setattr(videos, "STORE_FROM", 0)
    monkeypatch.setattr(videos, "user_cache_path", lambda name: tmp_path / "cache")
    path = write_video(tmp_path / "a.mp4", numbered(30))
    ids = [content_id(f"{path}#t={seconds}") for seconds in ("0.000", "0.040", "0.05")]
    monkeypatch.delattr(videos, "_index")
    moved = path.rename(tmp_path / "b.mp4")
    assert number_of(read_image(f"{moved}#t=1.000")) == 25
    assert ids[0] != ids[1] == ids[2] == content_id(f"{moved}#t=0.040")
