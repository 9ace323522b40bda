"""Find the frames that a source names: stills, and moments of videos."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import SIZE
from mmhandfish.annotations.headers import image_headers
from mmhandfish.annotations.matching import REFERENCE, as_path, match_references
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import list_images
from mmhandfish.utils.names import VIDEO_SUFFIXES, frame_name, locate, natural
from mmhandfish.utils.video import open_video

VIDEO = rf"(?i)\.(?:{'|'.join(suffix[1:] for suffix in VIDEO_SUFFIXES)})"
MOMENT = r"^(?P<file>.*)#(?:t=(?P<seconds>\d+\.?\d*)|frame=(?P<frame>\d+))$"
NOT_FOUND, UNREADABLE = "image not found", "image not readable"


def locate_frames(frames: pd.DataFrame, images: Path | None, source: Path) -> pd.DataFrame:
    """Where each of `stated_frames` is.

    The columns are the file `wanted`, the `image` under `images`, its stored size and `orientation`, and a `problem`,
    which is "" or why there is no such frame.

    Without `images`, names stay as they are and sizes are missing. A frame that is given by its number in a video is
    then named `clip.mp4#frame=100`.
    """
    wanted = _moments(frames[["row", *REFERENCE, "about", "frame", "seconds"]])
    timed = wanted[["frame", "seconds"]].notna().any(axis=1)
    implied = (wanted["image"] == "") & (wanted["about"] != "") & timed
    found = pd.DataFrame({"width": np.nan, "height": np.nan, "orientation": 1, "problem": ""}, wanted.index)

    def report(where: pd.Series, problem: str) -> None:
        found.loc[where & (found["problem"] == ""), "problem"] = problem

    report((wanted["image"] == "") & ~implied, "no image name")
    if images is None:
        report(implied, "only a frame's number or time is given; give --images")
        found["image"] = _given_names(wanted)
        in_video = found["image"].str.contains(f"{VIDEO}$")
        found.loc[in_video & timed, "image"] += _fragments(wanted[in_video & timed])
    else:
        files = pd.Series(list_images(images, videos=True), dtype="str")
        is_video = files.str.contains(f"{VIDEO}$")
        stills, videos = files[~is_video].tolist(), files[is_video].tolist()
        for about, moments in wanted[implied].groupby("about"):
            wanted.loc[moments.index, "image"] = _implied_files(moments, str(about), stills, videos, source)
        in_video = wanted["image"].str.contains(f"{VIDEO}$")
        found["image"] = match_references(wanted[~in_video], stills, source).reindex(wanted.index)
        in_video |= timed & found["image"].isna()
        if in_video.any():
            found.loc[in_video, "image"] = match_references(wanted[in_video], videos, source)
        codes, distinct = found["image"].factorize()
        found.loc[codes >= 0, [*SIZE, "orientation"]] = image_headers(images, distinct.tolist())[codes[codes >= 0]]
        report(found["image"].isna(), NOT_FOUND)
        report(found["width"] == 0, UNREADABLE)
        found[SIZE] = found[SIZE].where(found[SIZE] > 0)
        for video, moments in wanted[in_video & timed & (found["problem"] == "")].groupby(found["image"]):
            found.loc[moments.index, "image"] = _video_frames(images, str(video), moments)
        report(found["image"].isna(), "the video has no such frame or time")
    report(in_video & ~timed, "a video is named, but no frame or time")
    return found.assign(wanted=wanted["image"])


def _moments(wanted: pd.DataFrame) -> pd.DataFrame:
    """Move the end of a name such as `clip.mp4#t=1.5` into `seconds` or `frame`."""
    parts = wanted["image"][wanted["image"].str.contains(f"{VIDEO}#")].str.extract(MOMENT).dropna(subset="file")
    wanted.loc[parts.index, "image"] = parts["file"]
    wanted.loc[parts.index, ["frame", "seconds"]] = parts[["frame", "seconds"]].astype(float)
    return wanted


def _given_names(wanted: pd.DataFrame) -> pd.Series:
    """POSIX paths, under their deployment where several have the same name."""
    names = wanted["image"].map(as_path).astype("str")
    shared = (wanted["deployment"].groupby(names).transform("nunique") > 1) & (wanted["deployment"] != "")
    return names.mask(shared, wanted["deployment"] + "/" + names)


def _fragments(moments: pd.DataFrame) -> pd.Series:
    pairs = moments[["frame", "seconds"]].to_numpy()
    ends = [f"#frame={frame:.0f}" if np.isnan(seconds) else frame_name("", seconds) for frame, seconds in pairs]
    return pd.Series(ends, moments.index, "str")


def _implied_files(
    moments: pd.DataFrame, about: str, stills: list[str], videos: list[str], source: Path
) -> list[str] | str:
    """The video that rows without a name mean, or else each row's still, by its number in natural order."""
    stems = {video: Path(video).stem for video in videos}
    named = [video for video in videos if re.search(rf"(?i){re.escape(stems[video])}(?!\d)", f"{source.name}/{about}")]
    longest = max((len(stems[video]) for video in named), default=0)
    named = [video for video in named if len(stems[video]) == longest]
    if len(named or videos) == 1 and (named or not stills or moments["seconds"].notna().any()):
        return (named or videos)[0]
    if videos or len({still.rpartition("/")[0] for still in stills}) > 1 or moments["frame"].isna().any():
        raise InputError(
            f"{source}: row {moments['row'].iloc[0]}: a frame is given without its file. Give the annotations the "
            "name of their video, or give --images a folder of only that video or sequence"
        )
    ordered = dict(enumerate(sorted(stills, key=natural)))
    return [ordered.get(frame, f"frame {frame:.0f}") for frame in moments["frame"]]


def _video_frames(images: Path, name: str, moments: pd.DataFrame) -> list[str | None]:
    """The name of the frame on show at each of the `seconds`, else of each `frame` number from 0; None if none."""
    video = open_video(locate(images / name)[0])
    times = video.times()

    def frame_at(number: float, seconds: float) -> str | None:
        try:
            number = number if np.isnan(seconds) else video.number(seconds)
        except InputError:
            return None
        return frame_name(name, times[int(number)]) if 0 <= number < len(times) else None

    return [frame_at(*moment) for moment in moments[["frame", "seconds"]].to_numpy()]
