"""The cluster: its nodes, and how commands are started on them."""

import re
import subprocess
from pathlib import Path

from cluster.cgroups import Cgroups
from cluster.fabric import HEAD_ADDRESS, Fabric, address, subnet
from cluster.sandbox import Sandbox, Unavailable

# A fresh sysfs shows the node's own interfaces, but would hide the cgroups.
NODE = """
hostname "$1"
mount -t tmpfs none /dev/shm
mount --rbind /sys/fs/cgroup "$2"
mount -t sysfs none /sys
mount --rbind "$2" /sys/fs/cgroup
umount -l "$2"
echo $$
exec sleep infinity
"""

ON_NODE = """#!/bin/bash
node=$(dirname "$0")/$1
shift
shopt -s nullglob
for listing in "$node"/cgroup.*; do echo $$ > "$(< "$listing")"; done
source "$node/environment"
exec nsenter -t "$(< "$node/holder")" -n -u -i -m env -C "$PWD" "$@"
"""

# It stands in for ssh, which joins its words and hands them to a shell.
AGENT = """#!/bin/bash
exec "$(dirname "$0")/on-node" "$1" bash -c "${*:2}"
"""


class Cluster:
    """Nodes node0, node1, ... Use it in a `with`. Raises Unavailable for want of a privilege or a program."""

    WIRES = ()  # more arguments for Fabric

    def __init__(self, nodes, *, nodes_per_leaf=None, rails=1, link_mbit=None):
        self.hosts = [f"node{number}" for number in range(nodes)]
        self.sandbox = Sandbox()
        try:
            self._bring_up([number // (nodes_per_leaf or nodes) for number in range(nodes)], rails)
            for node in range(nodes if link_mbit else 0):
                self.fabric.limit_link(node, link_mbit)
        except RuntimeError as error:
            self.sandbox.close()
            if (
                "not permitted" in str(error)
                or "Unknown device type" in str(error)
                or "qdisc kind is unknown" in str(error)
            ):
                raise Unavailable(str(error).strip().splitlines()[-1]) from error
            raise
        except BaseException:
            self.sandbox.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sandbox.close()

    def _bring_up(self, leaves, rails):
        box = self.sandbox
        names = [f"{address(node)} {host}\n" for node, host in enumerate(self.hosts)]
        hosts = box.write("hosts", f"127.0.0.1 localhost\n{HEAD_ADDRESS} head\n" + "".join(names))
        box.shell(f"hostname head; mount --bind {hosts} /etc/hosts; mount --make-rshared /")
        self._on_node = box.write("on-node", ON_NODE, 0o755)
        self.agent = box.write("agent", AGENT, 0o755)
        holders = []
        for host in self.hosts:
            spare = box.write(f"{host}/environment", "").parent / "spare"
            spare.mkdir()
            unshare = ["unshare", "--net", "--uts", "--ipc", "--mount", "--propagation", "slave"]
            node = box.serve(
                *unshare,
                "bash",
                "-ec",
                NODE,
                "node",
                host,
                spare,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            answer = node.stdout.readline().strip()
            if not answer.isdigit():
                raise Unavailable(f"cannot make a node: {answer}")
            holders.append(int(answer))
            box.write(f"{host}/holder", answer)
        self.fabric = Fabric(box, holders, leaves, rails, *self.WIRES)
        self.cgroups = Cgroups(box)
        self.mpi_extras = {}  # settings over the usual ones

    def pose_as_rdma(self, node, gbit, link_layer="InfiniBand"):
        """The node's sysfs shows each rail as an InfiniBand port too, which counts the same bytes."""
        folder = self.sandbox.folder / self.hosts[node] / "class"
        (folder / "net").mkdir(parents=True)
        for rail in range(self.fabric.rails):
            real = f"/sys/devices/virtual/net/eth{rail}"
            (folder / f"net/eth{rail}").symlink_to(real)
            port = folder / f"infiniband/mlx5_{rail}/ports/1"
            (port / "hw_counters").mkdir(parents=True)
            for name, text in {
                "state": "4: ACTIVE",
                "link_layer": link_layer,
                "rate": f"{gbit} Gb/sec",
            }.items():
                (port / name).write_text(text)
            for name in ("tx_bytes", "rx_bytes"):
                (port / "hw_counters" / name).symlink_to(f"{real}/statistics/{name}")
        subprocess.run(self.on_node(node, "mount", "--bind", folder, "/sys/class"), check=True)

    def share_memory(self):
        """Each node sees its share of the free memory. Otherwise each sizes its buffers for all of it."""
        meminfo = Path("/proc/meminfo").read_text()
        share = re.sub(r"(?<=MemAvailable:) +\d+", lambda kib: f" {int(kib[0]) // len(self.hosts)}", meminfo)
        path = self.sandbox.write("meminfo", share)
        for node in range(len(self.hosts)):
            subprocess.run(self.on_node(node, "mount", "--bind", path, "/proc/meminfo"), check=True)

    def set_environment(self, node, line):
        """A line of bash that runs before all that is later started on the node."""
        with (self.sandbox.folder / self.hosts[node] / "environment").open("a") as script:
            print(line, file=script)

    def inside(self, node, *words):
        """For use on the head node."""
        return [str(self._on_node), self.hosts[node], *map(str, words)]

    def _on_head(self, *words):
        return self.sandbox.command(*words)

    def on_node(self, node, *words):
        return self._on_head(*self.inside(node, *words))

    def mpi_settings(self):
        return {
            "pml": "ob1",
            "btl": "tcp,self,vader",
            "btl_tcp_if_include": ",".join(subnet(rail) for rail in range(self.fabric.rails)),
            "oob_tcp_if_include": subnet(),
            "mpi_yield_when_idle": "0",
            # Open MPI names its folders by host and process, and those are alike in every cluster.
            "orte_tmpdir_base": self.sandbox.folder,
        } | self.mpi_extras

    def mpirun(self, *words, ranks_per_node=1, bind_to="none"):
        """The command line. `ranks_per_node` is a number, or a list with one for each node."""
        slots = ranks_per_node if isinstance(ranks_per_node, list) else [ranks_per_node] * len(self.hosts)
        launch = {
            "plm_rsh_agent": self.agent,
            "plm_rsh_no_tree_spawn": "1",
            "routed": "direct",
            "rtc": "^hwloc",
        }
        flags = [
            word for name, value in (self.mpi_settings() | launch).items() for word in ("--mca", name, value)
        ]
        placed = ",".join(f"{host}:{count}" for host, count in zip(self.hosts, slots, strict=True) if count)
        return self._on_head(
            "mpirun",
            "--allow-run-as-root",
            "--bind-to",
            bind_to,
            *flags,
            "--host",
            placed,
            "-np",
            sum(slots),
            *words,
        )
