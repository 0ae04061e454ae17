"""Serves the page at `/web`. It plays over `/ws` like any client, and gets everything else from these routes."""

from fastapi import APIRouter

from bugs_buddy.server.web import listing, page, watching

router = APIRouter(include_in_schema=False)
for _routes in (page, listing, watching):
    router.include_router(_routes.router)
