"""Requests that ask the model for outlines. The page goes on deciding while they run."""

from typing import Any

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel

from mmhandfish.labelling.outlines import Outline, coco_fields
from mmhandfish.review.api.deciding import Prompt
from mmhandfish.review.api.session import Session
from mmhandfish.review.marks import Mark, checked_place
from mmhandfish.review.prompting import Prompter
from mmhandfish.utils.errors import InputError


class OutlineRequest(BaseModel):
    key: str
    prompt: Prompt = Prompt()


def add_routes(routes: APIRouter, session: Session, prompter: Prompter) -> None:
    review = session.review

    def corners(mark: Mark) -> list[list[float]]:
        return np.reshape(mark.place, (-1, 2)).tolist()

    def shape(mark: Mark, outline: Outline) -> dict[str, Any]:
        fields: dict[str, Any] = coco_fields(outline, *review.frames.size(mark.image))
        x, y, width, height = fields["bbox"]
        return {"place": (x, y, round(x + width, 2), round(y + height, 2)), "outline": fields["segmentation"]}

    def for_click(mark: Mark) -> list[dict[str, Any]]:
        boxes = [other.place for other in review.decided("yes") if other.box and other.label == mark.label]
        side = float(np.median(np.ptp(np.reshape(boxes, (-1, 2, 2)), axis=1).max(axis=1))) if len(boxes) > 2 else None
        return [shape(mark, outline) for outline in prompter.candidates(mark.image, session.click(mark), side)]

    def for_prompt(mark: Mark, prompt: Prompt) -> dict[str, Any]:
        """A dragged box is the box, and the outline stays inside it."""
        if not prompt.positive and not prompt.box:
            raise InputError("click on the animal first, or drag a box")
        box = prompt.box and checked_place(prompt.box, *review.frames.size(mark.image))
        found = prompter.outline(mark.image, prompt.positive, prompt.negative, box, corners(mark))
        if found is None:
            raise InputError("the model sees nothing there; try another click, or drag a box")
        if not box:
            return shape(mark, found)
        return shape(mark, Outline(found.polygon.clip(box[:2], box[2:]), found.score)) | {"place": box}

    def for_suggestion(mark: Mark) -> list[dict[str, Any]]:
        """A first detector's box only says roughly where the animal is, so here the outline gives the box."""
        found = prompter.outline(mark.image, [], [], mark.box, corners(mark))
        return [shape(mark, found)] if found and not found.spills else []

    @routes.post("/prepare")
    def prepare(key: str = "") -> None:
        mark = review.find(key) if key else None
        prompter.prepare(*((mark.image, corners(mark)) if mark and mark.verdict != "deleted" else ()))

    @routes.post("/candidates")
    def candidates(body: OutlineRequest) -> Any:
        return {"shapes": for_click(session.existing(body.key))}

    @routes.post("/outline")
    def outline(body: OutlineRequest) -> Any:
        """The model's answer, which is not yet stored."""
        return for_prompt(session.existing(body.key), body.prompt)

    @routes.post("/complete")
    def complete(body: OutlineRequest) -> Any:
        """Outline a mark that was stored as a bare point or box."""
        mark = review.find(body.key)
        if mark.verdict != "yes" or mark.outline:
            return session.answer([mark])
        if not mark.by_hand:
            shapes = for_suggestion(mark)
        else:
            shapes = [for_prompt(mark, Prompt.model_validate({"box": mark.box}))] if mark.box else for_click(mark)
        if not shapes:
            raise InputError("the model sees nothing there")
        completed = review.complete(mark, shapes[0]["place"], shapes[0]["outline"])
        return session.answer([completed], shapes=[] if mark.box else shapes)
