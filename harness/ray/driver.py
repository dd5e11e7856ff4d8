"""Answers questions about a Ray cluster: driver.py ADDRESS

Each line of standard input is a question, and gets one line that starts with `answer` or `error`.
One process serves them all, since Ray takes seconds to load.
"""

import json
import logging
import sys
import time
from collections.abc import Callable

import ray
from ray._private.worker import global_worker
from ray.core.generated.autoscaler_pb2 import GetClusterResourceStateReply, NodeStatus
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group

DECISION_SECONDS = 5


def gcs() -> object:
    alive = (node for node in ray.nodes() if node["Alive"])
    return [{"worker": node["NodeName"], "resources": node["Resources"]} for node in alive]


def total() -> object:
    return ray.cluster_resources()


def autoscaler() -> object:
    reply = GetClusterResourceStateReply()
    reply.ParseFromString(global_worker.gcs_client.get_cluster_resource_state())
    return [
        {"worker": node.labels["worker"], "resources": dict(node.total_resources)}
        for node in reply.cluster_resource_state.node_states
        if node.status != NodeStatus.DEAD and "worker" in node.labels
    ]


def place(worker: str, resource: str, amount: str) -> object:
    """What the scheduler decides for a placement group that asks for this much of the worker."""
    group = placement_group([{resource: float(amount)}], bundle_label_selector=[{"worker": worker}])
    try:
        deadline = time.monotonic() + DECISION_SECONDS
        while time.monotonic() < deadline:
            table = placement_group_table(group)
            if table["state"] == "CREATED":
                return "CREATED"
            if (state := table["stats"]["scheduling_state"]) in ("INFEASIBLE", "NO_RESOURCES"):
                return state
            # Ray tells of a group that is ready, but not of one that it has turned down.
            time.sleep(0.002)
        raise TimeoutError("the scheduler has not decided")
    finally:
        remove_placement_group(group)


QUESTIONS: dict[str, Callable[..., object]] = {
    question.__name__: question for question in (gcs, total, autoscaler, place)
}


def main() -> None:
    for line in sys.stdin:
        question, *arguments = line.split()
        try:
            if not ray.is_initialized():
                ray.init(sys.argv[1], log_to_driver=False, logging_level=logging.ERROR)
            print("answer", json.dumps(QUESTIONS[question](*arguments)), flush=True)
        except Exception as error:  # noqa: BLE001 (whatever it is, it is this question's answer)
            print("error", repr(error), flush=True)


if __name__ == "__main__":
    main()
