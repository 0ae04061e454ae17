"""Holds the application that `uvicorn bugs_buddy.server.app:app` serves."""

from bugs_buddy.core.memory import use_one_heap
from bugs_buddy.server.application import create_app

use_one_heap()
app = create_app()
