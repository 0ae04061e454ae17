"""The tools that a model debugs with, one to a file. Episodes, `buggy fix` and prediction all use these.

To add a tool:

1. Write a subclass of `Tool` in a new file here. `delete_file.py` is a short example. Set `runs_code` if it
   starts a process.
2. To offer it in episodes, add its name to `ToolName` in `core/models.py`, and a line to `TOOLS` in `env/toolbox.py`.
   The server, the integrations and `buggy fix` all read that table. In episodes it is then off unless the reset option
   `tools` names it: see `_ON_BY_DEFAULT` and `_OFF_WHEN_LOCATION_ONLY` beside the table.
   To offer it only in `buggy fix`, add a line to `PROJECT_TOOLS` in `buggy/fix/tools/__init__.py` instead.
3. Describe it in `docs/environment/episodes.md`. To use it from the web page, give it a form in
   `server/web/static/tools.js`.

A tool that must act differently on a developer's own project looks at `Context.project`.
"""
