"""Upload detections as suggestions that need review."""

import io
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.annotations.columns import SIZE
from mmhandfish.annotations.headers import exif_orientation, orientation_in
from mmhandfish.annotations.orientation import to_upright, upright_boxes, upright_size
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.squidle.client import Client, SquidleError, retrying, where
from mmhandfish.squidle.exports import media_table
from mmhandfish.squidle.media import match_media
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import frame_exists
from mmhandfish.utils.progress import progress, say

SAME_PLACE = 1.5  # pixels
COLUMNS = ["image", "media_id", "label", "label_id", "score", "x", "y", *BOX, *SIZE]


@dataclass
class Push:
    """What was sent, or would be."""

    new: pd.DataFrame  # `COLUMNS`, in the pixels of the upright picture
    present: int  # animals that the server already had
    unmatched: list[str]  # frames with detections that could not be matched to the annotation set's
    sent: bool
    why_unmatched: list[str] = field(default_factory=list)  # a sentence for each reason

    def to_csv(self) -> str:
        return without_formulas(self.new.round(3)).to_csv(index=False, lineterminator="\n")

    def summary(self) -> str:
        lines = [
            f"{'Sent' if self.sent else 'Would send'} {len(self.new)} suggestions; {self.present} were there already."
        ]
        lines += self.why_unmatched
        return "\n".join(lines if self.sent else [*lines, "Nothing was changed. Add --send to upload."])


def push(
    client: Client,
    detections: Annotations,
    annotation_set: int,
    *,
    min_score: float = 0.5,
    label_ids: Mapping[str, int] | None = None,
    name: str = "mmhandfish",
    deployment: str | None = None,
    send: bool = False,
) -> Push:
    """Suggest `detections` in the user's child set of `annotation_set` that has this `name`, unless they are there.

    Args:
        detections: Frames are matched to the set's media, and need their size. A row without a score counts as
            certain. Rows with one `sighting` in their `extra` are one animal, and its best view is sent.
        label_ids: The Squidle+ label of a class. Other classes take the label that has their name.
        deployment: The Squidle+ key of the deployment that all the frames are from.
        send: Without it, nothing on the server changes.
    """
    rows = detections.rows.assign(score=detections.rows["score"].fillna(1.0))
    rows = rows[rows["score"] >= min_score].join(detections.frames[SIZE], on="image")
    if len(sizeless := rows["image"][rows[SIZE].isna().any(axis=1)]):
        raise InputError(f"{detections.source}: {sizeless.iloc[0]} has no width and height; give --images")
    if unknown := sorted((label_ids or {}).keys() - set(detections.classes)):
        raise InputError(
            f"{detections.source}: no class '{unknown[0]}'. The classes are: {', '.join(detections.classes)}"
        )
    frames = detections.frames.loc[rows["image"].unique()]
    frames = frames.assign(deployment=deployment) if deployment else frames
    images = detections.images or (Path(folder) if isinstance(folder := detections.info.get("images"), str) else None)
    try:
        target = _Target(client, annotation_set, name)
        media = match_media(frames, images.absolute().name if images else "", target.media())
        unmatched = media["why"][media["why"] != ""]
        reasons = [
            f"{len(group)} frames, such as {group.index[0]}, {why}" for why, group in unmatched.groupby(unmatched)
        ]
        rows = rows.join(media.drop(unmatched.index), on="image", how="inner").astype({"media_id": int})
        if reasons and rows.empty:
            raise InputError(
                f"{detections.source}: no frame with a detection is in annotation set {annotation_set}: {reasons[0]}"
            )
        ids = {label: (label_ids or {}).get(label) or target.label_id(label) for label in rows["label"].unique()}
        rows = _as_squidle_shows(_best_first(rows.assign(label_id=rows["label"].map(ids))), images, client)
        known = rows["animal"].drop(target.absent(rows).index)
        new = rows[~rows["animal"].isin(known)].drop_duplicates("animal")[COLUMNS]
        if send and len(new):
            target.send(new)
    except KeyError, TypeError:
        raise SquidleError(f"{client.host}: the server does not answer as Squidle+ does; check --host") from None
    return Push(new, known.nunique(), unmatched.index.tolist(), send, reasons)


def _best_first(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows by falling score and then size, with a number for each `animal`."""
    sightings = [str((extra or {}).get("sighting") or f"row {i}") for i, extra in enumerate(rows["extra"])]
    area = (rows["x2"] - rows["x1"]) * (rows["y2"] - rows["y1"])
    rows = rows.assign(area=area, sighting=sightings).sort_values(["score", "area"], ascending=False, kind="stable")
    return rows.assign(animal=rows.groupby(["sighting", "label"]).ngroup())


def _as_squidle_shows(rows: pd.DataFrame, images: Path | None, client: Client) -> pd.DataFrame:
    """The rows in upright pictures. A box's point is its centre, which the server would take from its polygon."""
    urls = dict(zip(rows["image"], rows["url"], strict=True))
    turns = rows["image"].map({name: _orientation(name, url, images, client) for name, url in urls.items()})
    size, turns = rows[SIZE].to_numpy(int), turns.to_numpy(int)
    boxes = upright_boxes(rows[BOX], size, turns)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    rows[["x", "y"]] = np.where(np.isnan(centres), to_upright(rows[["x", "y"]].to_numpy(), size, turns), centres)
    rows[BOX], rows[SIZE] = boxes, upright_size(size, turns)
    return rows


def _orientation(name: str, url: str, images: Path | None, client: Client) -> int:
    """A frame's EXIF orientation, from the local file or else from the server's."""
    if images and frame_exists(images / name):
        return exif_orientation(images / name)
    try:
        return orientation_in(io.BytesIO(client.fetch(url)))
    except SquidleError, OSError:
        say(f"{name} is neither under --images nor to be had from the server, and is taken to have no EXIF rotation")
        return 1


class _Target:
    """An annotation set, and the child set that holds our suggestions."""

    def __init__(self, client: Client, annotation_set: int, name: str) -> None:
        self.client = client
        user, parent = client.get("/api/users/login"), client.get(f"/api/annotation_set/{annotation_set}")
        if not user.get("id"):
            raise SquidleError(f"{client.host}: not logged in; put your API token in SQUIDLE_API_TOKEN")
        if parent.get("parent_id"):
            raise InputError(
                f"annotation set {annotation_set} holds suggestions; give its parent, {parent['parent_id']}"
            )
        self.identity = {"parent_id": annotation_set, "user_id": user["id"], "name": name}
        self.collection, self.scheme = parent["media_collection"]["id"], parent["label_scheme"]["id"]

    def media(self) -> pd.DataFrame:
        return media_table(self.client, where("media_collections", "any", where("id", "eq", self.collection)))

    def label_id(self, name: str) -> int:
        schemes = [self.scheme, *self.client.get(f"/api/label_scheme/{self.scheme}")["parent_label_scheme_ids"]]
        labels = self.client.objects(
            "/api/label", where("name", "ilike", name), where("label_scheme_id", "in", schemes)
        )
        ids = [label["id"] for label in labels if label["name"].casefold() == name.casefold()]
        if len(ids) != 1:
            found = f"several labels ({', '.join(map(str, ids))})" if ids else "no label"
            raise InputError(f"the set's label scheme has {found} named '{name}'; give --label-id '{name}=ID'")
        return ids[0]

    def _children(self) -> list[dict[str, Any]]:
        return self.client.objects("/api/annotation_set", *(where(k, "eq", v) for k, v in self.identity.items()))

    def absent(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that neither the server nor an earlier row has, with that label at that place."""
        known = defaultdict(list)
        for child in self._children():
            for annotation in self.client.objects("/api/annotation", where("annotation_set_id", "eq", child["id"])):
                point = annotation["point"]
                if annotation["label"] and point["x"] is not None:
                    known[point["media_id"], annotation["label"]["id"]].append((point["x"], point["y"]))
        keep = []
        for row in rows.itertuples():
            places = known[row.media_id, row.label_id]
            if all(max(abs(x * row.width - row.x), abs(y * row.height - row.y)) > SAME_PLACE for x, y in places):
                keep.append(row.Index)
                places.append((row.x / row.width, row.y / row.height))
        return rows.loc[keep]

    def send(self, rows: pd.DataFrame) -> None:
        """After a failure the server is asked what arrived, so that nothing is sent twice."""
        child = retrying(lambda: next(iter(self._children()), None) or self._create_child())["id"]
        with progress("Uploading", len(rows)) as advance:
            for index in rows.index:
                self._send_once(rows.loc[[index]], child)
                advance()

    def _send_once(self, row: pd.DataFrame, child: int) -> None:
        tried = False

        def attempt() -> None:
            nonlocal tried
            if not tried or len(self.absent(row)):
                tried = True
                self.client.post("/api/point", self._point(row.to_dict("records")[0], child))

        retrying(attempt)

    def _create_child(self) -> dict[str, Any]:
        fields = {"media_collection_id": self.collection, "label_scheme_id": self.scheme}
        fields |= {"description": "Suggested by a detector.", "is_real_science": False, "is_full_bio_score": False}
        return self.client.post("/api/annotation_set", self.identity | fields)

    def _point(self, row: dict[str, Any], child: int) -> dict[str, Any]:
        x1, y1, x2, y2 = (row[name] for name in BOX)
        polygon = None if pd.isna(x1) else [[x1, y1], [x2, y1], [x2, y2], [x1, y2], [x1, y1]]
        label = {"label_id": row["label_id"], "likelihood": row["score"], "needs_review": True}
        return {
            "annotation_set_id": self.identity["parent_id"],
            "media_id": row["media_id"],
            "is_targeted": True,
            "pixels": {
                "row": row["y"],
                "col": row["x"],
                "width": row["width"],
                "height": row["height"],
                "polygon": polygon,
            },
            "annotation_label": label | {"annotation_set_id": child},
        }
