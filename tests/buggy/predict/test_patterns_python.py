"""Each sample marks the lines that must be reported with `# !pattern`. Every other line is a correct twin."""

import re

import pytest

from bugs_buddy.buggy.predict.patterns import find_patterns
from bugs_buddy.core.workspace import Workspace

SAMPLES = {
    "nulls.py": """
import os
import re
from dataclasses import dataclass

import not_installed

try:
    import yaml_that_is_absent as yaml
except ImportError:
    yaml = None

def year(text):
    return re.match(r"(\\d+)", text).group(1)  # !null_reference

def month(pattern, text):
    found = pattern.search(text)
    return found.group(1)  # !null_reference

def indent(text):
    return re.match(r"\\s*", text).group()

def day(text):
    found = re.match(r"(\\d+)", text)
    return found.group(1) if found else None

def hour(text):
    if (found := re.match(r"(\\d+)", text)) is None:
        raise ValueError(text)
    return found.group(1)

def city(table, key):
    return table.get(key).city  # !null_reference

def street(table, key):
    row = table.get(key)
    return row["street"]  # !null_reference

def safe(table, key, session):
    row = table.get(key)
    if not row:
        return table.get(key, "").upper(), session.get("/").json()
    return row.city

def present(table, key):
    if key in table:
        return table.get(key).city

def caught(table, key):
    try:
        return table.get(key).city
    except AttributeError:
        return yaml.load(key), not_installed.anything.at_all

def find(items, key):
    for item in items:
        if item.key == key:
            return item
    return None

def title(items):
    item = find(items, 1)
    return item.title  # !null_reference

def checked(items):
    item = find(items, 1)
    assert item is not None
    return item.title

UNITS = {"m": "metre"}

def unit(key):
    return UNITS.get(key).upper()  # !null_reference

def acknowledge(self, tag):
    return self.qos.get(tag).info

def never():
    user = None
    return user.name  # !null_reference

def own_data():
    return UNITS.get("m").upper(), find(list(UNITS), "m").title

def _internal(text):
    return re.match(r"(\\d+)", text).group(1)

def implied(name: str | None, has_name: bool):
    return name.upper() if has_name else ""

def shout(name: str | None):
    return name.upper()  # !null_reference

def default(options=None):
    return options["a"]  # !null_reference

def inverted(user):
    if user is None:
        print(user.name)  # !null_reference
    return user is not None and user.name

def port():
    return int(os.environ.get("PORT"))  # !null_reference

def required(settings):
    return settings.get("host").lower()

def bump(table, key):
    count = table.get(key)
    return count + 1  # !null_reference

@dataclass
class Link:
    value: int
    next: "Link | None"

def second(link: Link):
    return link.next.value  # !null_reference

def second_if_any(link: Link):
    return link.next.value if link.next else 0

class Store:
    def __init__(self):
        self.connection = None

    def run(self):
        return self.connection.execute("x")
""",
    "types_.py": """
def label(items):
    return "items: " + len(items)  # !type_mismatch

def literal():
    return "a" + 1  # !type_mismatch

def age():
    return input() + 1  # !type_mismatch

def double(count: int) -> int:
    return "twice"  # !type_mismatch

def calls():
    double("2")  # !type_mismatch
    double(1, 2)  # !type_mismatch
    double(count=1, by=2)  # !type_mismatch
    return double(2), "items: " + str(1), "-" * 3

def formats(name):
    return "%s %s" % (name,)  # !type_mismatch

def converted(wanted, *names: str):
    names = set(names)
    return names.issubset(wanted)

def vouched():
    return "a" + 1  # type: ignore[operator]

def near_enough(size: float, rows: tuple[int, ...], key: bytes):
    key = str(key)
    return double(size), [1] + list(rows), key

def logs(log, logger):
    logger.info("Left {}.", log)

class Mixin:
    def run(self):
        return self.from_the_other_base
""",
    "bounds.py": """
import random

def total(xs):
    result = 0
    for i in range(len(xs) + 1):  # !off_by_one
        result += xs[i]
    for i in range(len(xs)):
        result += xs[i]
    return result

def prefixes(xs):
    return [xs[:i] for i in range(len(xs) + 1)], [xs[i - 1] for i in range(1, len(xs) + 1)]

def squares(xs):
    size = len(xs)
    return [xs[i] ** 2 for i in range(1, size + 1)]  # !off_by_one

def last(xs):
    return xs[len(xs)]  # !off_by_one

def right_last(xs, ids):
    ids[len(ids)] = xs
    return xs[len(xs) - 1], xs[random.randint(0, len(xs) - 1)]

def newest(state):
    at = len(state.tokens)
    state.push("text")
    return state.tokens[at]

def pick(xs):
    return xs[random.randint(0, len(xs))]  # !off_by_one

def steps(xs):
    for i in range(len(xs)):  # !off_by_one
        print(xs[i + 1] - xs[i])
    for i in range(len(xs) - 1):
        print(xs[i + 1] - xs[i])
    for i in range(len(xs)):
        if i + 1 < len(xs):
            print(xs[i + 1])

def walk(xs):
    i = 0
    while i <= len(xs):  # !off_by_one
        print(xs[i])
        i += 1

def backwards(xs):
    for i in range(len(xs), 0, -1):  # !off_by_one
        print(xs[i])
    for i in range(len(xs) - 1, -1, -1):
        print(xs[i])

def get(xs, i):
    if i < 0 or i > len(xs):  # !off_by_one
        raise ValueError(i)
    return xs[i]

def right_get(xs, i):
    if i >= len(xs):
        raise ValueError(i)
    return xs[i]

def largest(xs):
    best = xs[0]
    for i in range(1, len(xs)):
        if xs[i] > best:
            best = xs[i]
    return best
""",
    "threads.py": """
import threading

counter, safe, cache, lock = 0, 0, {}, threading.Lock()

def work(key):
    global counter, safe
    counter += 1  # !race_condition
    cache[key] = cache.get(key, 0) + 1  # !race_condition
    with lock:
        safe += 1
    mine = 0
    mine += 1

class Account:
    def __init__(self):
        self.balance = 0

    def deposit(self, amount):
        before = self.balance
        self.balance = before + amount  # !race_condition

class Guarded:
    def __init__(self):
        self._mutex, self.count = threading.Lock(), 0

    def add(self):
        with self._mutex:
            self._add()

    def _add(self):
        self.count += 1

class Poller:
    def poll(self):
        self.polls += 1

def main(account, guarded, poller):
    threading.Thread(target=poller.poll).start()
    for key in range(4):
        threading.Thread(target=work, args=(key,)).start()
        threading.Thread(target=account.deposit, args=(1,)).start()
        threading.Thread(target=guarded.add).start()
""",
    "awaits.py": """
import asyncio
import os

class Wallet:
    async def add(self, amount):
        before = self.balance
        await asyncio.sleep(0)
        self.balance = before + amount  # !race_condition

    async def add_safely(self, amount):
        async with self.lock:
            before = self.balance
            await asyncio.sleep(0)
            self.balance = before + amount

    async def count(self):
        await asyncio.sleep(0)
        self.calls += 1

def read(path):
    if os.path.exists(path):
        with open(path) as file:
            return file.read()

def make(path):
    if not os.path.exists(path):  # !race_condition
        os.makedirs(path)
    os.makedirs(path, exist_ok=True)
""",
    "leaks.py": """
import json
import socket
import sqlite3
from contextlib import closing

def read(path):
    file = open(path)  # !resource_leak
    return file.read()

def load(path):
    return json.load(open(path))  # !resource_leak

def slurp(path):
    return open(path).read()  # !resource_leak

def early(path):
    file = open(path)  # !resource_leak
    if not file.readline():
        return None
    file.close()

def unguarded(path, check):
    file = open(path)  # !resource_leak
    check(file.read())
    file.close()

def send(address):
    peer = socket.socket()  # !resource_leak
    peer.connect(address)

def query(path):
    connection = sqlite3.connect(path)  # !resource_leak
    return connection.execute("select 1").fetchall()

def careful(path):
    file = open(path)
    try:
        return file.read()
    finally:
        file.close()

def managed(path):
    with open(path) as file, closing(sqlite3.connect(path)) as connection:
        return file.read(), connection.total_changes

def handed_on(path):
    file = open(path)
    return file

class Log:
    def __init__(self, path):
        self.file = open(path, "w")

    def close(self):
        self.file.close()
""",
    "others.py": '''
import ast
import logging

def run(text, model):
    """Never call eval(text), or write `except: pass`."""
    # eval(text)
    eval(text)  # !eval_exec
    exec(text)  # !eval_exec
    return ast.literal_eval(text), model.eval(), "eval(text)"

def swallow(job):
    try:
        job()
    except:  # !broad_exception
        pass
    try:
        job()
    except Exception as error:  # !broad_exception
        print(error)
    try:
        job()
    except ValueError:
        pass
    except Exception:
        logging.exception("failed")
    except:
        job.undo()
        raise

def relay(job, future):
    try:
        job()
    except Exception as error:
        future.set_exception(error)

def collect(item, into=[]):  # !mutable_default
    into.append(item)

def only_reads(options={}):
    return options.keys()

def copies(into=[]):
    into = list(into)
    into.append(1)

def overwrites(params={}, _seen=[]):
    params["kind"] = "date"
    _seen.append(params)

def weighs(key, weights=[1]):
    def walk(seen=[]):
        seen.append(key)
    return weights[key] * 2, walk

def counts(key, seen={}):  # !mutable_default
    seen[key] = 1

def keeps(self, options={}):
    self.options = options

def typo(total):
    return totl  # !undefined_name
''',
}


def marked(text):
    lines = enumerate(text.split("\n"), 1)
    return {(number, pattern) for number, line in lines for pattern in re.findall(r"(?:#|//) !(\w+)", line)}


def reported(samples, root):
    workspace = Workspace.of_texts(samples)
    found = find_patterns(root, workspace, list(samples), python=None, acceptable_contexts=(), check_types=True)
    assert found.notes == []
    shown = [each for each in found.findings if not each.needs_proof]
    return {path: {(each.line, each.pattern) for each in shown if each.file == path} for path in samples}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    return reported(SAMPLES, tmp_path_factory.mktemp("project"))


@pytest.mark.parametrize("path", SAMPLES)
def test_faulty_lines_are_reported_and_their_twins_are_not(findings, path):
    assert findings[path] == marked(SAMPLES[path])
