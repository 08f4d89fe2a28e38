# SPDX-License-Identifier: BSD-3-Clause
"""Parameters that tests share."""
import os

import pytest

# For what is too slow to run on both in CI, and lies above the port.
EACH_INTERFACE_PORT = ["udp", pytest.param("af_packet", marks=pytest.mark.long)]
on_each_interface_port = pytest.mark.parametrize("lan", EACH_INTERFACE_PORT, indirect=True)
no_system_daemon = pytest.mark.skipif(os.path.exists("/run/uroce/uroced.sock"),
                                      reason="the system has a daemon")
