"""Download from a Squidle+ server, and upload suggestions to it."""

from mmhandfish.squidle.client import Client, SquidleError
from mmhandfish.squidle.download import pull
from mmhandfish.squidle.exports import annotation_table, collection_table, deployment_table, preset_tables
from mmhandfish.squidle.upload import Push, push

__all__ = [
    "Client",
    "Push",
    "SquidleError",
    "annotation_table",
    "collection_table",
    "deployment_table",
    "preset_tables",
    "pull",
    "push",
]
