"""Upload detections as suggestions that need review."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.matching import match_images
from mmhandfish.annotations.model import BOX
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.squidle.client import Client, SquidleError, retrying, where
from mmhandfish.squidle.exports import media_table
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import progress

SAME_PLACE = 1.5  # pixels


@dataclass
class Push:
    """What was sent, or would be."""

    new: pd.DataFrame  # image, media_id, label, label_id, score, x, y, x1, y1, x2, y2, width, height
    present: int  # suggestions that the server already had
    unmatched: list[str]  # frames with detections that are not in the annotation set
    sent: bool

    def to_csv(self) -> str:
        return without_formulas(self.new.round(3)).to_csv(index=False, lineterminator="\n")

    def summary(self) -> str:
        lines = [
            f"{'Sent' if self.sent else 'Would send'} {len(self.new)} suggestions; {self.present} were there already."
        ]
        if self.unmatched:
            lines.append(f"{len(self.unmatched)} frames are not in the annotation set, such as {self.unmatched[0]}")
        return "\n".join(lines if self.sent else [*lines, "Nothing was changed. Add --send to upload."])


def push(
    client: Client,
    detections: Annotations,
    annotation_set: int,
    *,
    min_score: float = 0.5,
    label_ids: Mapping[str, int] | None = None,
    name: str = "mmhandfish",
    send: bool = False,
) -> Push:
    """Suggest `detections` in the user's child set of `annotation_set` that has this `name`, unless they are there.

    Args:
        detections: Frames are matched to the set's media by name, and need their size. A row without a score counts as
            certain.
        label_ids: The Squidle+ label of a class. Other classes take the label that has their name.
        send: Without it, nothing on the server changes.
    """
    rows = detections.rows.assign(score=detections.rows["score"].fillna(1.0))
    rows = rows[rows["score"] >= min_score].join(detections.frames[["width", "height"]], on="image")
    for image in rows["image"][rows[["width", "height"]].isna().any(axis=1)]:
        raise InputError(f"{detections.source}: {image} has no width and height")
    for label in (label_ids or {}).keys() - set(detections.classes):
        raise InputError(f"{detections.source}: no class '{label}'. The classes are: {', '.join(detections.classes)}")
    try:
        target = _Target(client, annotation_set, name)
        rows["media_id"] = rows["image"].map(target.media_ids(detections))
        unmatched = rows["image"][rows["media_id"].isna()].unique().tolist()
        rows = rows.dropna(subset="media_id").astype({"media_id": int})
        if unmatched and rows.empty:
            raise InputError(f"{detections.source}: no frame with a detection is in annotation set {annotation_set}")
        ids = {label: (label_ids or {}).get(label) or target.label_id(label) for label in rows["label"].unique()}
        rows["label_id"] = rows["label"].map(ids)
        # The box's centre, so that the point is the same whether the server takes it from us or from the polygon.
        rows["x"], rows["y"] = (((rows[f"{a}1"] + rows[f"{a}2"]) / 2).fillna(rows[a]) for a in "xy")
        rows = rows[["image", "media_id", "label", "label_id", "score", "x", "y", *BOX, "width", "height"]]
        new = target.absent(rows.sort_values("score", ascending=False, kind="stable"))
        if send and len(new):
            target.send(new)
    except (KeyError, TypeError) as error:
        raise SquidleError(f"{client.host}: an answer is not as Squidle+'s API describes: {error!r}") from None
    return Push(new, len(rows) - len(new), unmatched, send)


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

    def media_ids(self, detections: Annotations) -> dict[str, str]:
        media = media_table(self.client, where("media_collections", "any", where("id", "eq", self.collection)))
        references = media.rename(
            columns={"id": "row", "key": "image", "path_best": "url", "deployment.key": "deployment"}
        )
        names = match_images(references, detections.frames.index.tolist(), detections.source)
        return {name: media_id for name, media_id in zip(names, media["id"], strict=True) if name}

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
            "pixels": {
                "row": row["y"],
                "col": row["x"],
                "width": row["width"],
                "height": row["height"],
                "polygon": polygon,
            },
            "annotation_label": label | {"annotation_set_id": child},
        }
