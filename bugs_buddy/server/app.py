"""Holds the application that `uvicorn bugs_buddy.server.app:app` serves."""

from bugs_buddy.server.application import create_app

app = create_app()
