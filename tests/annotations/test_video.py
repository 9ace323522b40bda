"""Annotations of videos, and frames that are given by their number."""

import json

import pytest
from generated_video import number_of, numbered, write_video

from mmhandfish.annotations import load_annotations
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image

EVENTS = "OpCode\tFilename\tFrame\tTime\tImageCol\tImageRow\tRectWidth\tRectHeight\tFamily\tGenus\tSpecies\n"
REPORT = "annotation_id,video_filename,label_name,shape_name,points,frames\n"
BOX = "10,20,30,40,1,-1,ray,1"


@pytest.fixture
def clip(survey):
    write_video(survey.images / "dive" / "clip.mp4", numbered(30))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"1,,12,{BOX}\n"),
        ("a.csv", f"1,clip.mp4,12,{BOX}\n"),
        ("a.csv", f"1,00:00:00.500000,5,{BOX}\n"),
        ("a.csv", f"# metadata,fps: 10\n1,,5,{BOX}\n"),
        ("a.csv", f"1,dive/clip.mp4#t=0.480,0,{BOX}\n"),
        ("a.txt", EVENTS + "1\tCLIP.avi\t12\t25.7\t20\t30\t0\t0\tray\t\t\n"),
        ("a.csv", REPORT + '1,clip.mp4,ray,Point,"[[20,30]]",[0.49]\n'),
        ("a.csv", "video,frame,label,x,y\nclip,12,ray,20,30\n"),
        ("a.csv", "video,time (s),label,x,y\nclip.mp4,0:00.5,ray,20,30\n"),
        ("a.csv", "image,label,x,y\nclip.mp4#frame=12,ray,20,30\n"),
        ("a.csv", f"point.media.key,label.name,point.x,point.y,point.t\nclip,ray,{20 / 96},{30 / 64},0.48\n"),
        (
            "a.json",
            '{"image-set-items": {"clip.mp4": [{"image-annotations": '
            '[{"coordinates": [[20, 30]], "frames": [0.48], "labels": [{"label": "ray"}]}]}]}}',
        ),
        (
            "a.xml",
            '<annotations><track label="ray"><points frame="12" points="20,30" outside="0"/>'
            '<points frame="13" points="20,30" outside="1"/></track></annotations>',
        ),
        (
            "a.xml",
            "<annotations><meta><task><source>clip.mp4</source></task></meta>"
            '<image name="frame_000012"><points label="ray" points="20,30"/></image></annotations>',
        ),
    ],
)
def test_ways_to_name_frame_12(survey, clip, name, content):
    annotations = survey.load(content, name)
    assert survey.points(annotations) == [("dive/clip.mp4#t=0.480", "ray", 20, 30)] and annotations.skipped.empty
    assert annotations.frames[["width", "height"]].to_numpy().tolist() == [[96, 64]]
    assert number_of(read_image(survey.images / annotations.rows["image"][0])) == 12


@pytest.mark.parametrize(
    ("heading", "cells", "moments"),
    [
        ("frame", ["100", "1,900"], ["frame=100", "frame=1900"]),
        ("frame", ["1.900", "2.000"], ["frame=1900", "frame=2000"]),
        ("frame", ["12.000", "900.000"], ["frame=12", "frame=900"]),
        ("seconds", ["12.5", "1,900.25"], ["t=12.500", "t=1900.250"]),
        ("seconds", ["12,480", "175,200"], ["t=12.480", "t=175.200"]),
    ],
)
def test_thousands_in_a_frames_number_or_time(survey, heading, cells, moments):
    table = f"video\t{heading}\tlabel\tx\ty\n" + "".join(f"clip.mp4\t{cell}\tray\t5\t6\n" for cell in cells)
    assert load_annotations(survey.write(table, "a.txt")).rows["image"].tolist() == [f"clip.mp4#{m}" for m in moments]


@pytest.mark.parametrize("heading", ["frame", "seconds"])
def test_a_moment_that_may_have_decimals_or_thousands_is_refused(survey, heading):
    with pytest.raises(InputError, match=f"row 2: {heading} is '2,000', which may have decimals or thousands"):
        survey.load(f"video\t{heading}\tlabel\tx\ty\nclip.mp4\t2,000\tray\t5\t6\n")


def test_frame_numbers_follow_a_variable_rate(survey):
    write_video(survey.images / "clip.mkv", numbered(3), times=[0, 0.04, 0.5])
    assert survey.load(f"1,,2,{BOX}\n").rows["image"].tolist() == ["clip.mkv#t=0.500"]


def test_eventmeasure_without_its_video(survey):
    rows = [
        "1\tclip.MP4\t100\t1\t50\t60\t0\t0\tLabridae\t\t",
        "1\tclip.MP4\t900\t2\t5\t6\t10\t20\tLabridae\tCoris\tjulis",
    ]
    annotations = survey.load(EVENTS + "\n".join([*rows, "1\tclip.MP4\t\t\t5\t6\t0\t0\tLabridae"]))
    assert survey.points(annotations) == [
        ("clip.MP4#frame=100", "Labridae", 50, 60),
        ("clip.MP4#frame=900", "Coris julis", 10, 16),
    ]
    assert survey.reasons(annotations) == {4: "a video is named, but no frame or time"}
    assert len(annotations.select(["Labridae"]).rows) == 2
    assert not annotations.sampled and not annotations.frames["finished"].any()


def test_a_track_is_marked_wherever_another_has_a_key_frame(survey, clip):
    annotations = survey.load(
        REPORT + '7,clip.mp4,ray,Point,"[[10,10],[50,30],[],[60,30]]","[0,0.4,null,1]"\n'
        '8,clip.mp4,eel,Circle,"[[5,6,2],[5,6,2],[5,6,2]]","[0.2,0.41,0.8]"\n'
    )
    found = {(image.partition("=")[2], label): (x, y) for image, label, x, y in survey.points(annotations)}
    assert found == {("0.000", "ray"): (10, 10), ("0.200", "ray"): (30, 20), ("0.400", "ray"): (50, 30)} | {
        ("1.000", "ray"): (60, 30),
        **{(time, "eel"): (5, 6) for time in ("0.200", "0.400", "0.800")},
    }
    assert sorted(a["sighting"] for a in annotations.to_coco()["annotations"]) == [7, 7, 7, 7, 8, 8, 8]
    assert survey.points(survey.load(json.dumps(annotations.to_coco()), "a.json")) == survey.points(annotations)


def test_times_beyond_the_video_and_missing_videos_are_reported(survey, clip):
    annotations = survey.load(f"1,clip.mp4,30,{BOX}\n2,gone.mp4,1,{BOX}\n3,clip.mp4#t=9.000,1,{BOX}\n")
    beyond = "the video has no such frame or time"
    assert survey.reasons(annotations) == {1: beyond, 2: "image not found", 3: beyond} and annotations.frames.empty


def test_among_several_videos_the_file_s_own_name_chooses(survey, clip):
    write_video(survey.images / "clip2.mp4", numbered(3))
    assert survey.load(f"1,,1,{BOX}\n", "clip2_tracks.csv").rows["image"].tolist() == ["clip2.mp4#t=0.040"]
    with pytest.raises(InputError, match="row 1: a frame is given without its file"):
        survey.load(f"1,,1,{BOX}\n", "tracks.csv")


def test_numbers_count_stills_in_natural_order_and_a_name_wins(survey):
    survey.add("f1.jpg", "f2.jpg", "f10.jpg")
    annotations = survey.load(f"# metadata,fps: 1\n1,,1,{BOX}\n1,,2,{BOX}\n2,f1.jpg,2,{BOX}\n3,,3,{BOX}\n")
    assert annotations.rows["image"].tolist() == ["f2.jpg", "f10.jpg", "f1.jpg"] and annotations.missing == ["frame 3"]


def test_a_folder_with_a_file_of_tracks_for_each_video(survey, clip):
    write_video(survey.images / "other.mp4", numbered(3))
    tracks = f"1,,1,{BOX}\n1,,2,{BOX}\n"
    rows = survey.load(survey.zipped({"clip.csv": tracks, "other/result.csv": tracks}), "export.zip").rows
    assert rows["image"].str.partition("#")[0].tolist() == ["dive/clip.mp4"] * 2 + ["other.mp4"] * 2
    assert [extra["sighting"] for extra in rows["extra"]] == [1, 1, 2, 2]


def test_a_blank_cell_of_a_table_implies_no_file(survey, clip):
    assert survey.reasons(survey.load("video,frame,label,x,y\n,3,ray,5,5\n")) == {2: "no image name"}
