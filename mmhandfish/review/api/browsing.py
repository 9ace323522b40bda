"""Requests that change nothing: lists of marks, frames and pictures."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from mmhandfish.review.api.session import Session
from mmhandfish.review.marks import Mark
from mmhandfish.review.scans import ScanReview
from mmhandfish.review.server import Json

NEIGHBOURS = 3  # frames shown on each side of one
MAX_SIZE = 4096  # px along a picture's side
Count = Annotated[int, Field(ge=1, le=500)]


class ListRequest(BaseModel):
    """A page of a list. Those that learn pass over the ranks `without`; the others begin at `start`."""

    name: Literal["upcoming", "alike", "unchecked", "yes", "unsure", "no", "sightings"]
    count: Count
    start: Annotated[int, Field(ge=0)] = 0
    without: list[Annotated[int, Field(ge=0)]] = []
    label: str | None = None
    like: str = ""  # the key of the mark whose look-alikes are wanted


class Keys(BaseModel):
    keys: list[str]


def add_routes(routes: APIRouter, session: Session) -> None:
    review = session.review

    @routes.get("/status")
    def status() -> Any:
        return Json(session.status())

    @routes.post("/list")
    def listing(body: ListRequest) -> Any:
        if body.name == "upcoming":
            return session.answer(review.upcoming(body.count, body.label, body.without))
        if body.name == "alike":
            return session.answer(review.alike(review.find(body.like), body.count, body.without))
        if body.name == "sightings":
            return sightings(body)
        marks = review.unchecked() if body.name == "unchecked" else review.listed(body.name)
        marks = [mark for mark in marks if body.label in (None, mark.label)]
        return session.answer(marks[body.start : body.start + body.count], total=len(marks))

    def sightings(body: ListRequest) -> Any:
        """Each sighting's frames side by side, but of a track only the best."""
        listed: list[tuple[int, Mark]] = []
        groups = review.sightings() if isinstance(review, ScanReview) else []
        for number, group in enumerate(groups, 1):
            best = {mark.track or mark.key: mark for mark in reversed(group)}
            listed += [(number, mark) for mark in reversed(best.values()) if body.label in (None, mark.label)]
        page = listed[body.start : body.start + body.count]
        numbers = {mark.key: number for number, mark in page}
        return session.answer([mark for _, mark in page], total=len(listed), numbers=numbers, sightings=len(groups))

    @routes.post("/marks")
    def marks(body: Keys) -> Any:
        with review.current():
            return session.answer(map(review.find, body.keys))

    @routes.get("/frames")
    def frames(start: Annotated[int, Query(ge=0)], count: Annotated[int, Query(ge=1, le=500)]) -> Any:
        """A page of the contact sheet."""
        with review.current():
            names = review.names[start : start + count]
            animals = [mark for name in names for mark in review.marked(name) if mark.verdict != "no"]
            return session.answer(animals, frames=list(map(session.frame, names)))

    @routes.get("/frame/{number}")
    def frame(number: int) -> Any:
        """A frame with all its marks. `repeats` are confirmed on another's animal, and `settled` lie under another."""
        with review.current():
            name, near = review.frames.name(number), review.names[max(0, number - NEIGHBOURS) : number + NEIGHBOURS + 1]
            marks = review.in_frame(name)
            repeated = review.repeats(name)
            repeats = [mark.key for mark in marks if mark.item in repeated]
            settled = [mark.key for mark in marks if review.queue and review.queue.is_settled(mark)]
            framed = {"frame": session.frame(name), "near": list(map(session.frame, near))}
            return session.answer(marks, **framed, repeats=repeats, settled=settled)

    @routes.get("/picture/{number}")
    def picture(
        number: int,
        window: Annotated[str, Query(pattern=r"^([0-9]{1,6},){3}[0-9]{1,6}$")],
        size: Annotated[int, Query(ge=1, le=MAX_SIZE)],
        enhance: str = "",
    ) -> Response:
        """Frames are asked for by number, so no request names a file."""
        jpeg = session.pictures.jpeg(review.frames.name(number), [*map(int, window.split(","))], size, enhance)
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @routes.get("/clip")
    def clip(key: str) -> Any:
        return session.pictures.clip(review.track(session.existing(key)))
