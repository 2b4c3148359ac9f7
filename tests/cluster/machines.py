"""A cluster whose nodes are emulated machines, each with a kernel of its own and real verbs (Soft-RoCE).

The emulation is in software, so it needs no KVM, only root on x86-64 and /dev/net/tun. tests/run unpacks
Debian's kernel into build/guest-kernel without installing it. A guest sees the host's files read-only, and
cached for that boot. It can write in /tmp and $TMPDIR, which it shares with the host. There is no Slurm.

eth0 (10.0.0.0/16, PCI 0000:00:10.0) carries mpirun and is never limited. Rail 0 is eth1 and rxe0 (10.1.0.0/16,
0000:00:11.0), and so on. GID 1 is the IPv4 one. Open MPI may use TCP on all of them, unless `mpi_extras` says
otherwise. Tests get machines from the fixture `make_machines`:

    machines = make_machines(3, rails=2, link_mbit=40)
    machines.limit(1, 0, 20, "receive")
    done = launch(machines.mpirun(PROGRAM, "validate"))

mend() undoes the faults, so one boot can serve many scenarios. Remove a card only between jobs: the later rxeN
then move down by one, as mlx5_N do. An unplugged port keeps its GIDs.

The machines differ from real nodes in these ways:
- A Soft-RoCE device has no `device` link and no `counters` folder. Its `parent` names the interface, its
  `hw_counters` count packets, and its `rate` means nothing.
- Their clocks can be a second apart.
- They have no disk, so `run` sees only cached reads there, and gives no verdict.
- Open MPI's TCP can hang on large messages when one node lacks a card. Set btl_tcp_if_include to eth0's subnet
  for such a job.
"""

import shlex
import subprocess
import sys
import threading

from cluster import fabric
from cluster.guest import FIRST_SLOT, HERE, MTU, Guest, require_machines, write_initramfs
from cluster.nodes import Cluster

# It stands in for ssh, which joins its words and hands them to a shell.
AGENT = """#!/bin/bash
exec {remote} "$1" sh -c "${{*:2}}"
"""

# Every rail's card is fitted anew: Open MPI's TCP hangs if the nodes list their interfaces in different orders.
REFIT = """
for card in /sys/class/net/eth[1-9]*/device/../remove; do [ ! -e "$card" ] || echo 1 > "$card"; done
echo 1 > /sys/bus/pci/rescan
/run/cards
"""

AWAIT_PORT = "until grep -q ACTIVE /sys/class/infiniband/rxe{rail}/ports/1/state; do sleep 0.1; done"


class Machines(Cluster):
    """Rail R is the fabric's network R + 1, and eth(R + 1) in a guest. Network 0 is for management."""

    WIRES = (MTU, "limit 64m")  # RoCE must see no drops

    def __init__(self, nodes, *, rails=1, link_mbit=None, nodes_per_leaf=None, missing=(), cpus=1, mib=1024):
        require_machines()
        super().__init__(nodes, nodes_per_leaf=nodes_per_leaf, rails=rails + 1)
        self.rails = rails
        self._link_mbit = link_mbit
        self._flaps = []
        self._steady = threading.Event()
        self._touched = set()  # nodes with a fault inside the guest
        self._remote = [sys.executable, "-IS", str(HERE / "remote.py"), str(self.sandbox.folder)]
        try:
            self._boot(cpus, mib)
            self._limit_all()
            for node, rail in missing:
                self.remove_card(node, rail)
        except BaseException:
            self.sandbox.close()
            raise

    def __exit__(self, *_):
        self._stop_flaps()
        # A machine that freezes says why only there.
        for host, guest in zip(self.hosts, self.guests, strict=True):
            if said := guest.console().partition("machine-ready")[2].strip():
                print(f"The kernel of {host} said:\n{said[-4000:]}", file=sys.stderr)
        super().__exit__()

    def _boot(self, cpus, mib):
        box = self.sandbox
        write_initramfs(box)
        self.agent = box.write("agent", AGENT.format(remote=shlex.join(self._remote)), 0o755)
        self.guests = [
            Guest(box, Cluster.inside(self, node), node, host, self.fabric.rails, cpus, mib)
            for node, host in enumerate(self.hosts)
        ]
        for guest in self.guests:
            guest.await_boot()

    def _limit_all(self):
        for node in range(len(self.hosts) if self._link_mbit else 0):
            for rail in range(self.rails):
                self.limit(node, rail, self._link_mbit)

    def _on_head(self, *words):
        # nsenter passes no signal on to its child.
        return super()._on_head("setpriv", "--pdeathsig", "TERM", *words)

    def inside(self, node, *words):
        return [*self._remote, self.hosts[node], *map(str, words)]

    def shell(self, node, script):
        """Runs it in the guest, and returns its output."""
        line = self.on_node(node, "sh", "-ec", script)
        done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        if done.returncode != 0:
            raise RuntimeError(f"{script}\n{done.stderr}")
        return done.stdout

    def mpi_settings(self):
        # Each guest has a tmpfs there, since Open MPI maps its files and puts sockets among them.
        return super().mpi_settings() | {"orte_tmpdir_base": self.sandbox.folder / "mpi"} | self.mpi_extras

    def address(self, node, rail):
        return fabric.address(node, rail + 1)

    def interface(self, rail):
        return f"eth{rail + 1}"

    def pci_address(self, rail):
        return f"0000:00:{FIRST_SLOT + rail + 1:02x}.0"

    def limit(self, node, rail, mbit, direction="both"):
        self.fabric.limit_link(node, mbit, direction, rail + 1)

    def limit_uplink(self, leaf, rail, mbit):
        self.fabric.limit_uplink(leaf, mbit, rail + 1)

    def _plant(self, node, script):
        self._touched.add(node)
        self.shell(node, script)

    def delay(self, node, rail, seconds):
        """Of all that the node sends there. 0 removes it."""
        kind = f"netem delay {seconds * 1e6:.0f}us limit 100000" if seconds else "pfifo_fast"
        card = self.interface(rail)
        self._plant(node, f"[ ! -e /sys/class/net/{card} ] || tc qdisc replace dev {card} root {kind}")

    def unplug(self, node, rail):
        self.guests[node].set_carrier(rail + 1, False)

    def black_hole(self, node, rail):
        """Nothing passes, though the port stays ACTIVE."""
        self.fabric.cut_link(node, rail + 1)

    def flap(self, node, rail):
        """From now on the carrier is down for a fifth of a second in every three."""

        def loop():
            while not self._steady.wait(2.8):
                self.guests[node].set_carrier(rail + 1, False)
                self._steady.wait(0.2)
                self.guests[node].set_carrier(rail + 1, True)

        self._flaps.append(threading.Thread(target=loop, daemon=True))
        self._flaps[-1].start()

    def _stop_flaps(self):
        self._steady.set()
        while self._flaps:
            self._flaps.pop().join()
        self._steady.clear()

    def remove_card(self, node, rail):
        """The RDMA devices of the later rails each move down by one number."""
        self._plant(node, f"echo 1 > /sys/bus/pci/devices/{self.pci_address(rail)}/remove; /run/cards")

    def mend(self):
        """Undoes every fault of a link or a card, `missing` too. The links get `link_mbit` again."""
        self._stop_flaps()
        self.fabric.mend()
        self._limit_all()
        for node, guest in enumerate(self.guests):
            for rail in range(self.rails):
                guest.set_carrier(rail + 1, True)
            script = [REFIT] if node in self._touched else []
            script += [AWAIT_PORT.format(rail=rail) for rail in range(self.rails)]
            self.shell(node, "\n".join([*script, "ip neighbour flush nud failed nud incomplete"]))
        self._touched.clear()
