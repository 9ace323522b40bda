"""Requests that only a scan has: sightings, the count, exports and Squidle+."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, Field

from mmhandfish import records, squidle
from mmhandfish.counting import Count, count_animals
from mmhandfish.review.api.deciding import Tab
from mmhandfish.review.api.session import Seen, Session
from mmhandfish.review.loop import as_annotations
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError


class Pair(BaseModel):
    one: Seen
    other: Seen


class Ground(BaseModel):
    """What gives a density."""

    footprint: Annotated[float, Field(gt=0)] | None = None
    field_of_view: Annotated[float, Field(gt=0, lt=180)] | None = None


class Upload(BaseModel):
    annotation_set: int
    label_ids: dict[str, int] = {}
    send: bool = False


def _attachment(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


def add_routes(routes: APIRouter, session: Session, review: ScanReview, squidle_host: str | None) -> None:
    """The server to push to is fixed here, so the page cannot send the Squidle+ token anywhere else."""

    @routes.post("/join")
    def join(body: Pair, tab: Tab) -> Any:
        marks = session.unchanged(body.one), session.unchanged(body.other)
        review.join(*marks, tab=tab)
        return session.answer(marks)

    @routes.post("/split")
    def split(body: Seen, tab: Tab) -> Any:
        mark = session.unchanged(body)
        review.split(mark, tab=tab)
        return session.answer([mark])

    @routes.post("/sample")
    def sample() -> Any:
        return session.answer(frames=[review.frames.number(image) for image in review.sample(1)])

    def counted(ground: Annotated[Ground, Depends()]) -> Count:
        return count_animals(review.tally(), **ground.model_dump())

    @routes.get("/count")
    def count(result: Annotated[Count, Depends(counted)]) -> Any:
        return {"headline": result.headline(), "cells": result.cells(), "notes": [*result.advice(), *result.notes]}

    @routes.get("/estimate.{kind}")
    def estimate(kind: Literal["csv", "png", "pdf"], result: Annotated[Count, Depends(counted)]) -> Response:
        from mmhandfish.counting.files import count_file

        content = count_file(result, f"estimate.{kind}")
        return Response(content, media_type="image/png") if kind == "png" else _attachment(content, f"estimate.{kind}")

    @routes.get("/download/{name}")
    def download(name: str) -> Response:
        if name not in records.DOWNLOADS:
            raise InputError(f"no export {name}")
        return _attachment(records.download(review.findings(), name), name)

    @routes.post("/export")
    def export() -> Any:
        return session.answer(summary=session.export())

    @routes.post("/push")
    def push(body: Upload) -> Any:
        sightings = review.sightings()
        if not sightings or not squidle_host:
            raise InputError("nothing is confirmed yet" if squidle_host else "no Squidle+ server was given")
        confirmed = as_annotations(review, [mark for group in sightings for mark in group])
        extra = [{"sighting": number} for number, group in enumerate(sightings, 1) for _ in group]
        confirmed = replace(confirmed, rows=confirmed.rows.assign(extra=extra))
        with squidle.Client(squidle_host) as client:
            result = squidle.push(client, confirmed, body.annotation_set, label_ids=body.label_ids, send=body.send)
        return {"new": len(result.new), "present": result.present, "unmatched": result.unmatched}
