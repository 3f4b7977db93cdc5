"""Runs a script on a Ray cluster of two nodes on this machine. The second has no matrices."""

import os
import subprocess
import sys

from ray.cluster_utils import Cluster

node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "include_dashboard": False}
cluster = Cluster()
try:
    cluster.add_node(**node)
    # At this width, lavapipe has no cooperative matrices.
    usual = os.environ.copy()
    os.environ["LP_NATIVE_VECTOR_WIDTH"] = "128"
    os.environ["VK_DRIVER_FILES"] = usual["VK_ADD_DRIVER_FILES"]
    cluster.add_node(**node)
    status = subprocess.call(
        [sys.executable, sys.argv[1]], env=usual | {"RAY_ADDRESS": cluster.address}
    )
finally:
    cluster.shutdown()
sys.exit(status)
