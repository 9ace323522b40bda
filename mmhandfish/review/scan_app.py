"""What the page for a scan asks of the server."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Response
from pydantic import BaseModel

from mmhandfish import squidle
from mmhandfish.review.exports import EXPORTS
from mmhandfish.review.loop import confirmed_set
from mmhandfish.review.pictures import Pictures
from mmhandfish.review.scans import Mark, ScanReview, Verdict
from mmhandfish.review.server import create_app
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint

NEIGHBOURS = 3  # frames shown on each side of one


class Decision(BaseModel):
    marks: list[int | str]  # ranks or keys
    verdict: Verdict
    overrule: bool = True


class Addition(BaseModel):
    frame: int
    label: str
    place: list[float]


class Upload(BaseModel):
    annotation_set: int
    label_ids: dict[str, int] = {}
    send: bool = False


def scan_app(review: ScanReview, squidle_host: str | None = None) -> FastAPI:
    """The server to push to is fixed here, so the page cannot send the token anywhere else."""
    routes = APIRouter()

    def name_of(number: int) -> str:
        if number not in range(len(review.names)):
            raise InputError(f"no frame {number}")
        return review.names[number]

    def framed(name: str) -> dict[str, Any]:
        return {"number": review.numbers[name], "name": name, **review.frame(name)}

    def shown(marks: Iterable[Mark]) -> list[dict[str, Any]]:
        return [mark._asdict() | {"key": mark.key, "frame": framed(mark.image)} for mark in marks]

    @routes.get("/revision")
    def revision() -> int:
        return review.decisions.revision()

    @routes.get("/page")
    def page(
        count: Annotated[int, Query(ge=1, le=500)],
        at: Annotated[int | None, Query(ge=0)] = None,
        verdict: Verdict | None = None,
        label: str | None = None,
    ) -> Any:
        """The page that holds place `at` of the list, by default the first place without a verdict."""
        state = {"revision": revision(), "counts": review.counts()}
        listed = [mark for mark in review.decided(verdict) if label in (None, mark.label)] if verdict else []
        total = len(listed if verdict else review.ranks(label))
        if at is None:
            at = 0 if verdict else review.first_open(label)
        at = max(0, min(at, total - 1))
        start = at - at % count
        marks = listed[start : start + count] if verdict else review.ranked(start, count, label)
        return state | {"at": at, "start": start, "total": total, "marks": shown(marks)}

    @routes.get("/frame/{number}")
    def frame(number: int) -> Any:
        name, near = name_of(number), review.names[max(0, number - NEIGHBOURS) : number + NEIGHBOURS + 1]
        return {"frame": framed(name), "marks": shown(review.in_frame(name)), "near": list(map(framed, near))}

    @routes.post("/decide")
    def decide(body: Decision, tab: str) -> int:
        return review.decide(map(review.find, body.marks), body.verdict, tab=tab, overrule=body.overrule)

    @routes.post("/add")
    def add(body: Addition, tab: str) -> Any:
        return shown([review.add(name_of(body.frame), body.label, body.place, tab=tab)])[0]

    @routes.post("/undo")
    def undo(tab: str, label: str | None = None) -> Any:
        """The marks that were taken back, and the first one's place in the ranking if it has one."""
        marks = review.undo(tab=tab)
        return {"marks": shown(marks), "at": review.place_of(marks[0], label) if marks else None}

    @routes.get("/export/{name}")
    def export(name: str) -> Response:
        if name not in EXPORTS:
            raise InputError(f"no export {name}")
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(EXPORTS[name](review), media_type="application/octet-stream", headers=headers)

    @routes.post("/push")
    def push(body: Upload) -> Any:
        confirmed = confirmed_set(review)
        if confirmed.rows.empty or not squidle_host:
            raise InputError("nothing is confirmed yet" if squidle_host else "no Squidle+ server was given")
        with squidle.Client(squidle_host) as client:
            result = squidle.push(client, confirmed, body.annotation_set, label_ids=body.label_ids, send=body.send)
        return {"new": len(result.new), "present": result.present, "unmatched": result.unmatched}

    job = {
        "id": fingerprint([review.ranking.stamp, review.images]),
        "title": review.path.resolve().parent.name,
        "classes": review.classes,
        "detections": len(review.ranks()),
        "squidle": squidle_host,
    }
    return create_app("scan", job, routes, Pictures(review.images, review.names))
