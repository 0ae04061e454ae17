"""How often search by meaning finds the function that a description is about: `python benchmarks/searching.py [MODEL]`.

It searches modules of Python's own library, as they are and without their docstrings and comments. The queries and
their answers are model-labelled, and were written before any was run.
"""

from __future__ import annotations

import ast
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

from sizes import IS_TINY

from bugs_buddy.buggy.fix.tools.meaning.embedding import Embedder
from bugs_buddy.buggy.fix.tools.meaning.passages import Passage, passages_in
from bugs_buddy.buggy.fix.tools.meaning.ranking import by_vectors, by_words
from bugs_buddy.core.workspace import Workspace

QUERIES = {
    "shutil.py": {
        "delete a folder and everything inside it": "rmtree _rmtree_unsafe _rmtree_safe_fd",
        "how much free space is left on the drive": "disk_usage",
        "look for an executable on the PATH": "which",
        "width and height of the console window": "get_terminal_size",
        "change who owns a file": "chown",
    },
    "textwrap.py": {
        "strip the common leading whitespace from lines": "dedent",
        "cut text short and add an ellipsis": "shorten",
        "break a word that is too long for the line": "TextWrapper._handle_long_word",
    },
    "statistics.py": {
        "middle value of a list of numbers": "median",
        "the most frequent item": "mode multimode",
        "fit a straight line to points": "linear_regression",
        "sample standard deviation": "stdev",
    },
    "calendar.py": {
        "does this year have 366 days": "isleap",
        "which day of the week a date falls on": "weekday",
        "convert a UTC time tuple to a Unix timestamp": "timegm",
    },
    "urllib/parse.py": {
        "turn a dictionary into a query string": "urlencode",
        "resolve a relative link against a base address": "urljoin",
        "decode percent escapes": "unquote unquote_to_bytes unquote_plus",
        "drop the part of a link after the hash sign": "urldefrag",
    },
    "http/cookiejar.py": {
        "throw away cookies that are out of date": "CookieJar.clear_expired_cookies",
        "attach stored cookies to an outgoing request": "CookieJar.add_cookie_header",
        "parse an HTTP date": "http2time",
    },
    "smtplib.py": {
        "sign in to the mail server with a password": "SMTP.login SMTP.auth",
        "upgrade the connection to an encrypted one": "SMTP.starttls",
    },
    "difflib.py": {
        "suggest similar words for a typo": "get_close_matches",
        "longest common run of two sequences": "SequenceMatcher.find_longest_match",
    },
    "random.py": {
        "put a list in random order": "Random.shuffle",
        "pick items with weights": "Random.choices",
    },
    "csv.py": {
        "guess the delimiter of a file": "Sniffer.sniff Sniffer._guess_delimiter Sniffer._guess_quote_and_delimiter",
        "detect whether the first row holds column names": "Sniffer.has_header",
    },
    "logging/handlers.py": {
        "start a new log file when the current one gets too big": (
            "RotatingFileHandler.shouldRollover RotatingFileHandler.doRollover"
        ),
        "send a log record by email": "SMTPHandler.emit SMTPHandler",
    },
}
if IS_TINY:
    QUERIES = {"textwrap.py": QUERIES["textwrap.py"]}


def bare(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body[0] = ast.Pass()
    return ast.unparse(tree)


def report(title: str, ranking: Callable[[str], list[Passage]]) -> None:
    ranks, seconds = [], []
    for path, queries in QUERIES.items():
        for query, names in queries.items():
            began = time.process_time()
            found = [each.path == path and each.name in names.split() for each in ranking(query)]
            seconds.append(time.process_time() - began)
            ranks.append(found.index(True) + 1 if any(found) else sys.maxsize)
    tops = ", ".join(f"top {most}: {sum(rank <= most for rank in ranks)}" for most in (1, 3, 10))
    print(f"  {title}: {tops}, of {len(ranks)}. CPU for the first query {seconds[0]:.2f} s, last {seconds[-1]:.2f} s.")


def measure(title: str, texts: dict[str, str], embedder: Embedder) -> None:
    passages = list(passages_in(Workspace.of_texts(texts), texts))
    print(f"{title}: {len(passages)} passages")
    report("words", lambda query: by_words(passages, query))
    report("model", lambda query: by_vectors(passages, query, embedder))


def main() -> None:
    embedder = Embedder(sys.argv[1] if sys.argv[1:] else "Xenova/all-MiniLM-L6-v2")
    texts = {path: Path(sysconfig.get_path("stdlib"), path).read_text(encoding="utf-8") for path in QUERIES}
    measure("As written", texts, embedder)
    measure("Without docstrings or comments", {path: bare(text) for path, text in texts.items()}, embedder)


if __name__ == "__main__":
    main()
