"""A real Ray of two nodes on this machine, on loopback only and with its usage statistics off."""

import contextlib
import os
import secrets
import tempfile
import types
from unittest import mock


@contextlib.contextmanager
def two_nodes(gpus=0, **variables):
    """Each has one core. Yields the `address`, and `replace_second()`, which first kills that node."""
    own = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    own["RAY_AUTH_TOKEN"] = secrets.token_hex(32)  # or else Ray saves one in the home folder
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,  # the path of a socket has to be short
        mock.patch.dict(os.environ, own | {"RAY_TMPDIR": folder} | variables),
        # With the statistics off, that process still asks cloud metadata addresses, and sends a report.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
        cluster = Cluster()
        try:
            cluster.add_node(num_gpus=0, include_dashboard=False, **node)
            second = cluster.add_node(num_gpus=gpus, **node)

            def replace_second():
                cluster.remove_node(second, allow_graceful=False)
                cluster.add_node(num_gpus=gpus, **node)

            yield types.SimpleNamespace(address=cluster.address, replace_second=replace_second)
        finally:
            cluster.shutdown()
