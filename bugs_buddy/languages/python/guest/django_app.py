"""Sets Django up for code that runs outside pytest, as `manage.py shell` would, on an empty database in memory."""

from __future__ import annotations

import ast
import contextlib
import importlib
import os
import re
import runpy
import sys
import warnings
from typing import Any

from ....sandbox.guest import codebase, determinism

SETTINGS_MODULE = "DJANGO_SETTINGS_MODULE"
SETTINGS = "BUGS_BUDDY_DJANGO_SETTINGS"
"""For a project with no settings module, this variable holds what it gives to `settings.configure`."""
_SERVERS = re.compile(r"django\.db\.backends\.(postgresql\w*|mysql|oracle)")
_empty_databases: list[tuple[Any, Any]] = []
_has_started = False
failure: Exception | None = None
"""Why Django did not start."""


def prepare() -> None:
    """Starts Django, or empties its databases again. In any other project it does nothing."""
    global _has_started, failure
    if _has_started:
        _empty()
    elif SETTINGS_MODULE in codebase.environment or SETTINGS in codebase.environment:
        _has_started = True
        try:
            with determinism.undisturbed(), warnings.catch_warnings(action="ignore"):
                _start()
        except Exception as error:  # If the project's code is at fault, the script's own imports will fail too.
            failure = error


def configure() -> None:
    """Applies the recorded settings, unless the project has configured Django itself."""
    if SETTINGS in codebase.environment and not (settings := _django("conf").settings).configured:
        settings.configure(**ast.literal_eval(codebase.environment[SETTINGS]))


def settings_in_use() -> dict[str, str]:
    """Returns the variables that would configure Django as it is now."""
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    if not settings or not settings.configured:
        return {}
    if settings.SETTINGS_MODULE:
        return {SETTINGS_MODULE: settings.SETTINGS_MODULE}
    given = {name: _literal(value) for name, value in vars(settings._wrapped).items() if name.isupper()}
    return {SETTINGS: repr(given).replace(codebase.root, ".").replace(codebase.scratch, ".")}


def settings_made_by(script: str) -> dict[str, str]:
    """Runs a script such as `manage.py` until it starts Django, and returns the variables for its settings."""

    def stop(*_: object, **__: object) -> None:
        raise SystemExit

    sys.argv[:] = [script, "test"] if script.endswith("manage.py") else [script]
    sys.path.insert(0, os.path.dirname(os.path.abspath(script)))
    with contextlib.suppress(ImportError):  # A developer's own environment may lack it.
        vars(importlib.import_module("pytest"))["main"] = stop
    with contextlib.suppress(Exception, SystemExit):
        vars(importlib.import_module("django"))["setup"] = stop
        runpy.run_path(script, run_name="__main__")
    return settings_in_use() or {name: os.environ[name] for name in [SETTINGS_MODULE] if name in os.environ}


def _django(module: str) -> Any:
    return importlib.import_module(f"django.{module}")


def _start() -> None:
    if _django("apps").apps.ready:  # pytest has started it.
        return
    configure()
    if "DJANGO_CONFIGURATION" in os.environ:
        importlib.import_module("configurations.importer").install()
    settings, connections = _django("conf").settings, _django("db").connections
    for database in settings.DATABASES.values():  # No server can be reached.
        if _SERVERS.fullmatch(database.get("ENGINE", "")):
            database.update(ENGINE="django.db.backends.sqlite3", NAME=":memory:", OPTIONS={})
    importlib.import_module("django").setup()
    settings.DEBUG, settings.ALLOWED_HOSTS = False, [*settings.ALLOWED_HOSTS, "testserver"]
    settings.EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    # Making the tables from the models is many times quicker than migrating.
    settings.MIGRATION_MODULES = {each.label: None for each in _django("apps").apps.get_app_configs()}
    for connection in (each for each in connections.all() if each.vendor == "sqlite"):
        connection.settings_dict["TEST"]["NAME"] = None
        connection.creation.create_test_db(verbosity=0, autoclobber=True)
        connection.connection.backup(empty := connection.Database.connect(":memory:"))
        _empty_databases.append((connection, empty))


def _empty() -> None:
    for connection, empty in _empty_databases:
        with contextlib.suppress(Exception):
            connection.connection.rollback()
            empty.backup(connection.connection)
    if caches := sys.modules.get("django.core.cache.backends.locmem"):
        for each in (*caches._caches.values(), *caches._expire_info.values()):
            each.clear()
    if (urls := sys.modules.get("django.urls")) and (name := getattr(_django("conf").settings, "ROOT_URLCONF", None)):
        routes = vars(urls.get_resolver()).get("urlconf_module")
        if routes and routes is not sys.modules.get(name):  # Another version of the codebase has been imported since.
            urls.clear_url_caches()
    if mail := sys.modules.get("django.core.mail"):
        vars(mail)["outbox"] = []


def _literal(value: object) -> object:
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set):
        return [*map(_literal, value)]
    return value if value is None or type(value) in (bool, int, float, str, bytes) else str(value)
