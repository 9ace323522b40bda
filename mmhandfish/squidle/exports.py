"""Tables of annotations or frames from the server. Every cell is text."""

from functools import cache, partial

import pandas as pd

from mmhandfish.squidle.client import Client, where
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

MEDIA = ["id", "key", "path_best", "deployment.key"]
POSE = ["pose.lat", "pose.lon", "pose.dep", "pose.alt", "pose.timestamp"]
ANNOTATION = [
    *("label.id", "label.name", "label.lineage_names", "needs_review"),
    *(f"point.{name}" for name in ("id", "x", "y", "t", "polygon", "is_targeted", *POSE)),
    *(f"point.media.{name}" for name in MEDIA),
]

HANDFISH, BASE_SPECIES = [13450], [7312, 7311, 11514, 7042, 7052, 7016]
PRESETS = {  # each file's annotation sets and labels, from the first author's public data preparation
    "handfish": {
        "base": ([13488], BASE_SPECIES),
        "novel_50": ([13497], HANDFISH),
        "novel_100": ([13497, 13498], HANDFISH),
        "novel_200": ([13497, 13498, 13499, 13500], HANDFISH),
        "val": ([13496], HANDFISH),
        "test": ([13372], HANDFISH),
    }
}


def _checked(table: pd.DataFrame, url: str, name: str) -> pd.DataFrame:
    if (table[url] == "").all():
        raise InputError(f"{name} has no images, or none that this account may see")
    return table


def annotation_table(client: Client, annotation_set: int) -> pd.DataFrame:
    say(f"Exporting annotation set {annotation_set}")
    table = client.export(f"/api/annotation_set/{annotation_set}/export", ANNOTATION)
    return _checked(table, "point.media.path_best", f"annotation set {annotation_set}")


def collection_table(client: Client, media_collection: int) -> pd.DataFrame:
    say(f"Exporting media collection {media_collection}")
    table = client.export(f"/api/media_collection/{media_collection}/export", MEDIA + POSE)
    return _checked(table, "path_best", f"media collection {media_collection}")


def media_table(client: Client, condition: dict) -> pd.DataFrame:
    table = pd.json_normalize(client.objects("/api/media", condition))
    return table.reindex(columns=[*MEDIA, *POSE, "timestamp_start"]).astype("str").fillna("")


def deployment_table(client: Client, deployment: int) -> pd.DataFrame:
    table = media_table(client, where("deployment_id", "eq", deployment))
    table["pose.timestamp"] = table["pose.timestamp"].mask(table["pose.timestamp"] == "", table.pop("timestamp_start"))
    return _checked(table, "path_best", f"deployment {deployment}")


def preset_tables(client: Client, preset: str) -> dict[str, pd.DataFrame]:
    if preset not in PRESETS:
        raise InputError(f"unknown preset '{preset}'. The presets are: {', '.join(PRESETS)}")
    export = cache(partial(annotation_table, client))
    tables = {}
    for name, (sets, labels) in PRESETS[preset].items():
        table = pd.concat(map(export, sets), ignore_index=True)
        tables[name] = table[pd.to_numeric(table["label.id"], errors="coerce").isin(labels)]
        if tables[name].empty:
            raise InputError(f"annotation sets {sets} have none of the labels {labels} that '{name}' should have")
    return tables
