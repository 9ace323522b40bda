"""What the page for a conversion asks of the server."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, FastAPI, Query
from pydantic import BaseModel, Field, FiniteFloat

from mmhandfish.labelling.outlines import Outline, coco_fields
from mmhandfish.labelling.views import Window
from mmhandfish.review.conversions import ConversionReview, Item, Verdict
from mmhandfish.review.pictures import Pictures
from mmhandfish.review.prompting import Prompter
from mmhandfish.review.ranking import stamp_of
from mmhandfish.review.scans import checked_place
from mmhandfish.review.server import create_app
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

Clicks = Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(max_length=200)]
Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class Prompt(BaseModel):
    positive: Clicks = []
    negative: Clicks = []
    box: Box | None = None


class Subject(BaseModel):
    key: str


class Look(Subject):
    seen: Box  # the part of the image that the model is shown
    prompt: Prompt = Prompt()


class Decision(Subject):
    verdict: Literal["accepted", "rejected"]


class Correction(Subject):
    box: Box
    outline: list[list[float]] = Field([], max_length=1)
    prompt: Prompt | None = None


def _drawn(shape: dict[str, Any]) -> dict[str, Any]:
    """COCO fields as the page takes them. A run-length mask is shown by its box alone."""
    x, y, width, height = shape["bbox"]
    outline = shape.get("segmentation")
    return {"box": [x, y, x + width, y + height], "outline": outline if isinstance(outline, list) else []}


def _window(item: Item, seen: Box) -> Window:
    corners = np.reshape(checked_place(seen, *item.size), (2, 2))
    return Window.around(corners.mean(0), np.ptp(corners, axis=0).max(), *item.size)


def conversion_app(review: ConversionReview, load_model: Callable[[], "Backend"]) -> FastAPI:
    routes, pictures = APIRouter(), Pictures(review.images, review.names)
    prompter = Prompter(load_model, pictures)

    def shown(item: Item) -> dict[str, Any]:
        frame = {
            "number": review.numbers[item.image],
            "name": item.image,
            "width": item.size[0],
            "height": item.size[1],
        }
        known = {name: getattr(item, name) for name in ("key", "label", "point", "quality", "verdict")}
        return known | _drawn(item.shape) | {"frame": frame, "prompt": item.review.get("prompt")}

    @routes.get("/revision")
    def revision() -> str:
        review.items()
        return f"{review.decisions.revision()} {stamp_of(review.path)}"

    @routes.get("/page")
    def page(
        count: Annotated[int, Query(ge=1, le=500)],
        at: Annotated[int | None, Query(ge=0)] = None,
        key: str | None = None,
        verdict: Verdict | None = None,
    ) -> Any:
        """The page that holds `key`, else place `at` of the list, else the first place without a verdict."""
        state, items = {"revision": revision()}, review.items()
        listed = [item for item in items if verdict in (None, item.verdict)]
        if at is None:
            at = next((place for place, item in enumerate(listed) if not item.verdict), 0)
        at = next((place for place, item in enumerate(listed) if item.key == key), max(0, min(at, len(listed) - 1)))
        start = at - at % count
        counts = Counter(item.verdict or "open" for item in items)
        marks = list(map(shown, listed[start : start + count]))
        return state | {"at": at, "start": start, "total": len(listed), "counts": counts, "items": marks}

    @routes.post("/others")
    def others(body: Subject) -> Any:
        """The frame's other annotations."""
        image = review.find(body.key).image
        return [shown(item) for item in review.items() if item.image == image and item.key != body.key]

    @routes.post("/candidates")
    def candidates(body: Subject) -> Any:
        item = review.find(body.key)
        outlines = prompter.candidates(review.numbers[item.image], item.point)
        return [_drawn(coco_fields(outline, *item.size)) for outline in outlines]

    @routes.post("/embed")
    def embed(body: Look) -> None:
        item = review.find(body.key)
        prompter.prepare(review.numbers[item.image], _window(item, body.seen))

    @routes.post("/outline")
    def outline(body: Look) -> Any:
        """The model's answer, which is not yet stored. A dragged box is the box, and the outline stays inside it."""
        item, prompt = review.find(body.key), body.prompt
        if not prompt.positive and not prompt.box:
            raise InputError("click on the animal first, or drag a box")
        box = prompt.box and checked_place(prompt.box, *item.size)
        window, near = _window(item, body.seen), np.reshape(_drawn(item.shape)["box"], (2, 2)).tolist()
        found = prompter.outline(review.numbers[item.image], window, prompt.positive, prompt.negative, box, near)
        if found is None:
            raise InputError("the model sees nothing there; try another click, or drag a box")
        if not box:
            return _drawn(coco_fields(found, *item.size))
        return _drawn(coco_fields(Outline(found.polygon.clip(box[:2], box[2:]), found.score), *item.size)) | {
            "box": box
        }

    @routes.post("/correct")
    def correct(body: Correction, tab: str) -> None:
        prompt = body.prompt.model_dump(mode="json") if body.prompt else None
        review.correct(review.find(body.key), body.box, next(iter(body.outline), None), prompt=prompt, tab=tab)

    @routes.post("/decide")
    def decide(body: Decision, tab: str) -> None:
        review.decide(review.find(body.key), body.verdict, tab=tab)

    @routes.post("/undo")
    def undo(tab: str) -> str | None:
        item = review.undo(tab=tab)
        return item.key if item else None

    job = {"id": fingerprint([review.path.resolve(), review.images, review.names]), "title": review.path.name}
    return create_app("conversion", job, routes, pictures)
