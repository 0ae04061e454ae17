"""Recognises credentials: by the name of a file, a variable or a setting, or by the look of a value."""

from __future__ import annotations

import os
import re

SECRET_NAME = re.compile(
    r"KEY(?!BOARD|RING|MAP)|SECRET|TOKEN(?!IZ)|PASS(?!ED|ENV)|_PWD|_PIN\b|CREDENTIAL|SALT|_DSN", re.I
)
"""Matches within the name of a variable or a setting."""
PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^@\s]+)@")
_SECRET_FILE = re.compile(
    r"\.env(\..*)?|.*\.env|\.envrc|\.git|\.git-credentials|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.ssh|\.aws"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(key|p12|pfx|ppk|jks|keystore)",
    re.I,
)
_GIVES_ACCESS = re.compile(
    r"AUTH(?!OR(?!I))|COOKIE|HEADER|WEBHOOK|JWT|(^|_)(PAT|PW|CREDS?)$|KUBECONFIG|^GIT_CONFIG_", re.I
)
USER_IN_URL = re.compile(r"(?<=http://)[^/\s]+@|(?<=https://)[^/\s]+@")
_SECRET_VALUE = re.compile(
    r"PRIVATE KEY|\bBearer \w|(?i:password|pwd|secret|token|key)[\"']?[:=]"
    r"|^(sk|[sr]k_live|gh[opsu]|github_pat|glpat|xox[a-z]|hf|npm|pypi)[-_][\w-]{12}"
    # Letters and digits at random, as in a token. A path may hold a hash.
    r"|^(?![/~.]|.*\s).*\b(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}"
)
_SWITCH = re.compile(r"|\d|true|false|yes|no|on|off", re.I)


def is_secret(path: str) -> bool:
    """Whether the name of the file, or of a folder above it, is one that usually holds secrets."""
    return any(map(_SECRET_FILE.fullmatch, path.split("/")))


def is_credential(name: str, value: str) -> bool:
    """Whether a variable or a setting is likely to give access to something."""
    if SECRET_NAME.search(name) or _GIVES_ACCESS.search(name):
        return name.startswith("GIT_CONFIG_") or not _SWITCH.fullmatch(value)  # Git counts those.
    return any(each.search(value) for each in (PASSWORD_IN_URL, USER_IN_URL, _SECRET_VALUE))


def without_credentials(settings: bytes) -> bytes:
    """Takes the credentials out of a file of `name = value` lines, such as `.npmrc` or git's `config`."""
    kept = []
    for line in USER_IN_URL.sub("", os.fsdecode(settings)).splitlines(keepends=True):
        name, _, value = line.partition("=")
        if not is_credential(name.strip(), value.strip()) and not PASSWORD_IN_URL.search(name):
            kept.append(line)
    return os.fsencode("".join(kept))
