"""Plain clients, so that the server is tested without our own."""

import json

import httpx
from websockets.sync.client import connect

READ = {"tool": "read_file", "args": {"filename": "pricing.py"}}
SUBMIT = {"tool": "submit_root_cause", "args": {"filename": "pricing.py", "line": 1}}


def socket_to(url, **options):
    return connect(url.replace("http", "ws", 1) + "/ws", proxy=None, **options)


def http_to(url, **options):
    return httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60, **options)


def send(socket, kind, data=None):
    socket.send(json.dumps({"type": kind, "data": data}))


def reply(socket):
    return json.loads(socket.recv(60))


def ask(socket, kind, data=None):
    send(socket, kind, data)
    return reply(socket)


def step(http, episode_id, action):
    return http.post("/step", json={"episode_id": episode_id, "action": action})
