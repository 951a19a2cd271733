"""`ray_node.py IP OPTIONS...`: `ray start`, kept from asking anybody where it is."""

import os
import sys

from ray._private import services
from ray.scripts.scripts import cli

from olaf.launch.ray.connection import without_usage_reports

if __name__ == "__main__":
    ip, *options = sys.argv[1:]
    services.node_ip_address_from_perspective = lambda *_: ip
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # The same, for its children.
    with without_usage_reports():
        cli(["start", "--block", "--disable-usage-stats", f"--node-ip-address={ip}", *options])
