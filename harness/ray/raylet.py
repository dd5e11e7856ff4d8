"""Runs one Ray node: raylet.py ADDRESS WORKER [NAME=VALUE ...]

`ray start --address` refuses to join a head that keeps to loopback, so this uses Ray's `Node`.
"""

import os
import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

OBJECT_STORE_BYTES = 80_000_000


def amount(text: str) -> float:
    """A whole number stays one, so that Ray is the first to round it."""
    try:
        return int(text)
    except ValueError:
        return float(text)


def start(address: str, worker: str, pairs: list[str]) -> Node:
    resources = {name: amount(text) for name, _, text in (pair.partition("=") for pair in pairs)}
    params = RayParams(
        gcs_address=address,
        node_ip_address="127.0.0.1",
        node_name=worker,
        labels={"worker": worker},
        # Without these, Ray would report the machine's own.
        num_cpus=resources.pop("CPU", 0),
        num_gpus=resources.pop("GPU", 0),
        memory=resources.pop("memory", 0),
        resources=resources,
        object_store_memory=OBJECT_STORE_BYTES,
        dashboard_agent_listen_port=0,
        min_worker_port=0,
        max_worker_port=0,
        include_log_monitor=False,
        no_monitor=True,
    )
    return Node(params, head=False, shutdown_at_exit=False, spawn_reaper=False)


def main() -> int:
    address, worker, *pairs = sys.argv[1:]
    try:
        node = start(address, worker, pairs)
    except ValueError as error:
        print("refused:", " ".join(str(error).split()), flush=True)
        return 2
    raylet = node.all_processes["raylet"][0].process
    # A raylet that gets SIGTERM tells the head that it leaves.
    signal.signal(signal.SIGTERM, lambda *_: raylet.terminate())
    print("the raylet has registered", flush=True)
    status = raylet.wait()
    print(f"the raylet has ended with status {status}", flush=True)
    return 1


if __name__ == "__main__":
    code = main()
    # Ray's threads would delay the exit.
    os._exit(code)
