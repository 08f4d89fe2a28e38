# SPDX-License-Identifier: BSD-3-Clause
"""Another machine with a RoCE device of its own, reached over ssh."""
import os
import shlex
from ipaddress import IPv6Address, ip_address

from .host import LinuxHost
from .process import (Command, Environment, Process, Unavailable, Workspace, with_environment,
                      words)

LIST_GIDS = """
cd /sys/class/infiniband 2>/dev/null || exit 0
for type in $(grep -ls v2 */ports/1/gid_attrs/types/*); do
    device=${type%%/*} index=${type##*/}
    read -r gid <"$device/ports/1/gids/$index" && echo "gid $device $index $gid"
done
"""


def gid_of(address: str) -> IPv6Address:
    return IPv6Address(f"::ffff:{address}" if ip_address(address).version == 4 else address)


class RemoteHost(LinuxHost):
    """`ssh` is the command up to and with the destination. `ip6` may be empty."""

    def __init__(self, lab: Workspace, ssh: list[str], ip: str, ip6: str) -> None:
        self.lab, self.name, self.system = lab, ssh[-1], self
        self.ip, self.ip6, self.control_ip = ip, ip6, ip
        # With a terminal, what runs there ends when ssh does.
        self._ssh = [*ssh[:-1], "-tt", "-oBatchMode=yes", "-oLogLevel=error", "-oConnectTimeout=20",
                     "--", ssh[-1]]

    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        line = shlex.join(with_environment(words(command, arguments), env))
        agent = {name: os.environ[name] for name in ["SSH_AUTH_SOCK"] if name in os.environ}
        remote = f"stty -opost; exec env PATH=\"$PATH:/usr/sbin:/sbin\" {line}"
        return self.lab.spawn(f"{self.name}: {line}", with_environment([*self._ssh, remote], agent))

    def find_device(self) -> None:
        """Sets the device's name and the indexes of its RoCEv2 GIDs."""
        listing = self.run("sh -c", LIST_GIDS, check=False)
        if listing.returncode:
            raise Unavailable(f"ssh to {self.name} failed: {listing.stderr.strip()}")
        rows = [line.split() for line in listing.stdout.splitlines() if line.startswith("gid ")]
        gids = {IPv6Address(gid): (device, int(index)) for _, device, index, gid in rows}
        for address in filter(None, (self.ip, self.ip6)):
            if gid_of(address) not in gids:
                raise Unavailable(f"{self.name} has no RoCEv2 device with the address {address}")
        self.device_name, self.gid = gids[gid_of(self.ip)]
        if self.ip6:
            _, self.gid6 = gids[gid_of(self.ip6)]
