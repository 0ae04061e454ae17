"""Runs a real cluster of three nodes, uses it through the commands, and prints what it saw as JSON.

It must be started as test_ray.py does, in a network namespace that has nothing but loopback.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

from descriptors import held_open

from bugs_buddy import BugsBuddyEnv

COMMAND = str(Path(sys.executable).with_name("bugs-buddy"))
TESTS = {"tool": "run_tests"}


def listener_of(url):
    """Every process in this namespace is one that the test started."""
    port = f":{int(url.rpartition(':')[2]):04X}"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    (inode,) = [row[9] for row in rows if row[1].endswith(port) and row[3] == "0A"]
    return next(pid for pid, target in held_open() if target == f"socket:[{inode}]")


def is_up(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health").status == 200
    except OSError:
        return False


def node_of(url):
    variables = Path(f"/proc/{listener_of(url)}/environ")
    return next(each for each in variables.read_bytes().split(b"\0") if each.startswith(b"RAY_RAYLET_PID=")).decode()


def serving(cluster, pack, task_id, answer):
    arguments = ["serve", "--ray", cluster.address, "--replicas", "2", "--port", "0", "--tasks", pack, "--json"]
    driver = subprocess.Popen([COMMAND, *arguments], stdout=subprocess.PIPE)  # At worst, it ends with the namespace.
    urls = json.loads(driver.stdout.readline())["urls"]
    seen = {"urls": urls, "nodes": len(set(map(node_of, urls)))}
    with BugsBuddyEnv(urls[0], reconnect_seconds=120).sync() as env:  # It can go on only if that URL comes back.
        env.reset(task_id=task_id)
        before = env.step(TESTS).observation.tool_output
        os.kill(listener_of(urls[0]), signal.SIGKILL)
        seen["same_after_restart"] = env.step(TESTS).observation.tool_output == before
    seen["urls_after_restart"] = json.loads(driver.stdout.readline())["urls"]
    with BugsBuddyEnv(urls, reconnect_seconds=120).sync() as env:
        env.reset(task_id=task_id)
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        seen["score"] = env.step({"tool": "submit_root_cause", "args": answer}).reward
    seen["later_urls"] = later = json.loads(driver.stdout.readline())["urls"]
    seen["up"] = list(map(is_up, later))
    driver.terminate()
    return {**seen, "status": driver.wait(), "up_afterwards": list(map(is_up, later))}


def command(*arguments):
    return json.loads(subprocess.run([COMMAND, *arguments, "--json"], stdout=subprocess.PIPE).stdout)


def main(pack, *sources):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not see a network."
    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    for _ in range(2):
        cluster.add_node(num_cpus=1)
    build = ["tasks", "build", *sources, "--out", pack, "--per-function", "2", "--ray", cluster.address]
    seen = {"begun": command(*build, "--limit", "1"), "finished": command(*build)}
    task_id = command("tasks", "list", "--tasks", pack)[0]["id"]
    answer = command("tasks", "show", task_id, "--answer", "--tasks", pack)["answer"]
    seen["serving"] = serving(cluster, pack, task_id, answer)
    seen["wrong_address"] = command("serve", "--ray", "127.0.0.1:9")
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
