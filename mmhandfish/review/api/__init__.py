"""What the page asks of the server."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException

from mmhandfish.review.api import browsing, deciding, finishing, outlining
from mmhandfish.review.api.session import Session
from mmhandfish.review.prompting import Prompter
from mmhandfish.review.scans import ScanReview
from mmhandfish.review.server import create_app, token_for

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend


def review_app(session: Session, load_model: Callable[[], Backend], squidle_host: str | None = None) -> FastAPI:
    """The page and its requests. The model outlines clicks, and is loaded when it is first needed."""

    async def same_job(job: str) -> None:
        """Keeps a tab that was left open from mixing up two jobs on one port."""
        if job != session.id:
            raise HTTPException(410, "this page is of another job")

    routes, guarded = APIRouter(), APIRouter(dependencies=[Depends(same_job)])
    browsing.add_routes(guarded, session)
    deciding.add_routes(guarded, session)
    outlining.add_routes(guarded, session, Prompter(load_model, session.pictures))
    if isinstance(session.review, ScanReview):
        finishing.add_routes(guarded, session, session.review, squidle_host)
    routes.include_router(guarded)

    @routes.get("/job")
    def describe() -> Any:
        return session.description() | {"squidle": squidle_host}

    return create_app(routes, token_for(session.review.path))
