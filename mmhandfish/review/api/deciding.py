"""Requests that store a decision. None of them waits for a picture or a model."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, FiniteFloat

from mmhandfish.review.api.session import Seen, Session

Tab = Annotated[str, Query(min_length=1)]
Clicks = Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(max_length=200)]


class Prompt(BaseModel):
    positive: Clicks = []
    negative: Clicks = []
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None


class Decision(BaseModel):
    marks: list[Seen]
    verdict: Literal["yes", "no", "unsure"]
    overrule: bool = True


class Addition(BaseModel):
    frame: int
    label: str
    place: list[float]


class Shape(Seen):
    place: list[float]
    outline: list[list[float]] = Field(default_factory=list)
    prompt: Prompt | None = None


class Label(Seen):
    label: str


class Finish(BaseModel):
    frame: int
    finished: bool


class ClassName(BaseModel):
    name: Annotated[str, Field(max_length=200)]
    old: str | None = None  # the class that takes this name


def add_routes(routes: APIRouter, session: Session) -> None:
    review = session.review

    @routes.post("/decide")
    def decide(body: Decision, tab: Tab) -> Any:
        with review.current():
            marks = [session.unchanged(seen) if body.overrule else session.existing(seen.key) for seen in body.marks]
            return session.answer(marks, changed=review.decide(marks, body.verdict, tab=tab, overrule=body.overrule))

    @routes.post("/add")
    def add(body: Addition, tab: Tab) -> Any:
        return session.answer([review.add(review.frames.name(body.frame), body.label, body.place, tab=tab)])

    @routes.post("/reshape")
    def reshape(body: Shape, tab: Tab) -> Any:
        prompt = body.prompt.model_dump(mode="json") if body.prompt else None
        with review.current():
            mark = review.reshape(session.unchanged(body), body.place, body.outline, prompt=prompt, tab=tab)
            return session.answer([mark])

    @routes.post("/restore")
    def restore(body: Seen, tab: Tab) -> Any:
        with review.current():
            return session.answer([review.restore(session.unchanged(body), tab=tab)])

    @routes.post("/relabel")
    def relabel(body: Label, tab: Tab) -> Any:
        with review.current():
            return session.answer([review.relabel(session.unchanged(body), body.label, tab=tab)])

    @routes.post("/delete")
    def delete(body: Seen, tab: Tab) -> Any:
        with review.current():
            return session.answer([review.delete(session.unchanged(body), tab=tab)])

    @routes.post("/finish")
    def finish(body: Finish, tab: Tab) -> Any:
        review.finish(review.frames.name(body.frame), body.finished, tab=tab)
        return session.answer()

    @routes.post("/class")
    def name_class(body: ClassName, tab: Tab) -> Any:
        name = review.rename_class(body.old, body.name, tab=tab) if body.old else review.add_class(body.name, tab=tab)
        return session.answer(name=name)

    @routes.post("/step")
    def step(tab: Tab, forward: bool) -> Any:
        """Undo or redo."""
        done = review.step(tab, forward)
        frames = [review.frames.number(image) for image in done.frames]
        return session.answer(done.marks, frames=frames, changed=done.changed, standing=done.standing)

    @routes.post("/train")
    def train() -> Any:
        session.background.train()
        return session.answer()

    @routes.post("/stop")
    def stop() -> Any:
        session.background.stop()
        return session.answer()

    @routes.post("/reload")
    def reload() -> None:
        session.reload()
