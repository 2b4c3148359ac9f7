"""Each rail is a spine bridge with leaf bridges below it, and the nodes' ports below those."""

import itertools


def address(node, rail=0):
    return f"10.{rail}.{node // 200 + 1}.{node % 200 + 1}"


def subnet(rail=0):
    return f"10.{rail}.0.0/16"


def hardware_address(node, rail):
    return f"02:01:00:{rail:02x}:{node // 256:02x}:{node % 256:02x}"


HEAD_ADDRESS = "10.0.0.1"


class Fabric:
    def __init__(self, sandbox, holders, leaves, rails, mtu=1500, queue="latency 100ms"):
        """`holders` gives a process in each node's network namespace, and `leaves` each node's leaf."""
        self._sandbox = sandbox
        self._holders = holders
        self.leaves = leaves
        self.rails = rails
        self._queue = queue
        lines = ["link set lo up"]
        for rail in range(rails):
            lines += [f"link add spine{rail} up type bridge", f"address add 10.{rail}.0.1/16 dev spine{rail}"]
            for leaf in sorted(set(leaves)):
                lines += [
                    f"link add leaf{rail}-{leaf} up type bridge",
                    f"link add up{rail}-{leaf} mtu {mtu} type veth peer name down{rail}-{leaf} mtu {mtu}",
                    f"link set up{rail}-{leaf} master leaf{rail}-{leaf} up",
                    f"link set down{rail}-{leaf} master spine{rail} up",
                ]
            for node, holder in enumerate(holders):
                lines += [
                    f"link add port{rail}-{node} mtu {mtu} type veth peer name eth{rail} mtu {mtu}"
                    f" address {hardware_address(node, rail)} netns {holder}",
                    f"link set port{rail}-{node} master leaf{rail}-{leaves[node]} up",
                ]
        script = [f"ip -batch {sandbox.write('fabric', chr(10).join(lines) + chr(10))}"]
        for node in range(len(holders)):
            script.append(self._on(node, "ip link set lo up"))
            for rail in range(rails):
                script.append(self._on(node, f"ip address add {address(node, rail)}/16 dev eth{rail}"))
                script.append(self._on(node, f"ip link set eth{rail} up"))
        # All namespaces share one limit of 1,024 learnt neighbours.
        for node in range(len(holders) if len(holders) ** 2 * rails > 200 else 0):
            entries = [
                f"neigh replace {address(other, rail)} lladdr {hardware_address(other, rail)} dev eth{rail}\n"
                for other in range(len(holders))
                for rail in range(rails)
            ]
            script.append(self._on(node, f"ip -batch {sandbox.write(f'neighbours{node}', ''.join(entries))}"))
        sandbox.shell("\n".join(script))

    def _on(self, node, line):
        return f"nsenter -t {self._holders[node]} -n {line}"

    def _shaping(self, device, mbit):
        # The burst holds one offloaded segment, and no more, so that short transfers cannot beat the rate.
        return f"tc qdisc replace dev {device} root tbf rate {mbit * 1000:.0f}kbit burst 72k {self._queue}"

    def limit_link(self, node, mbit, direction="both", rail=None):
        """`direction` is send, receive or both, as the node sees it."""
        lines = []
        for each in range(self.rails) if rail is None else [rail]:
            if direction != "receive":
                lines.append(self._on(node, self._shaping(f"eth{each}", mbit)))
            if direction != "send":
                lines.append(self._shaping(f"port{each}-{node}", mbit))
        self._sandbox.shell("\n".join(lines))

    def limit_uplink(self, leaf, mbit, rail=0):
        self._sandbox.shell("\n".join(self._shaping(f"{end}{rail}-{leaf}", mbit) for end in ("up", "down")))

    def hash_over_uplinks(self, leaf, count, mbit):
        """As ECMP does: each connection takes one of `count` uplinks, a power of two, by its two ports."""
        lines = []
        for device in (f"dev up0-{leaf}", f"dev down0-{leaf}"):
            lines.append(f"qdisc replace {device} root handle 1: htb default 1")
            for way in range(count):
                lines.append(
                    f"class add {device} parent 1: classid 1:{way + 1} htb rate {mbit}mbit burst 16k cburst 16k"
                )
            mask = 2 * (count - 1)  # the kernel gives out odd ports or even ones
            for source, target in itertools.product(range(count), repeat=2):
                ports = f"match ip sport {2 * source} {mask:#x} match ip dport {2 * target} {mask:#x}"
                lines.append(
                    f"filter add {device} parent 1: protocol ip u32 {ports} flowid 1:{(source ^ target) + 1}"
                )
        self._sandbox.shell(f"tc -batch {self._sandbox.write(f'hash{leaf}', chr(10).join(lines) + chr(10))}")

    def join_rails(self, one, other):
        """Each node's port on `other` moves to the switches and the subnet of `one`."""
        for node, leaf in enumerate(self.leaves):
            moved = f"ip address add 10.{one}.100.{node + 1}/16 dev eth{other}"
            steps = [self._on(node, line) for line in (f"ip -4 address flush dev eth{other}", moved)]
            self._sandbox.shell("\n".join([f"ip link set port{other}-{node} master leaf{one}-{leaf}", *steps]))

    def guid(self, node, rail):
        return hardware_address(node, rail).replace(":", "")

    def cut_link(self, node, rail=0):
        self._sandbox.shell(f"ip link set port{rail}-{node} down")

    def flap_link(self, node, rail=0):
        """From now on it is down for a tenth of a second in every one and a half."""
        port = f"port{rail}-{node}"
        loop = f"while sleep 1.4; do ip link set {port} down; sleep 0.1; ip link set {port} up; done"
        self._sandbox.serve("bash", "-c", loop)

    def limit_path(self, source, target, mbit, link_mbit):
        """One direction of one pair, on rail 0. It replaces the limit on what the target receives."""
        port = f"dev port0-{target}"
        lines = [f"tc qdisc replace {port} root handle 1: htb default 1"]
        for number, rate in ((1, link_mbit), (2, mbit)):
            lines.append(
                f"tc class add {port} parent 1: classid 1:{number} htb rate {rate}mbit burst 72k cburst 72k"
            )
        lines.append(
            f"tc filter add {port} parent 1: protocol ip u32 match ip src {address(source)} flowid 1:2"
        )
        self._sandbox.shell("\n".join(lines))

    def topology(self):
        """As in Slurm's topology.conf."""
        lines = [f"SwitchName=spine Switches=leaf[0-{max(self.leaves)}]\n"]
        for leaf in sorted(set(self.leaves)):
            hosts = ",".join(f"node{node}" for node, own in enumerate(self.leaves) if own == leaf)
            lines.append(f"SwitchName=leaf{leaf} Nodes={hosts}\n")
        return "".join(lines)

    def cut_path(self, one, other, rail=0):
        """Frames between the two go to an address that nobody has, so they vanish without an error."""
        for source, target in ((one, other), (other, one)):
            entry = f"{address(target, rail)} lladdr 02:00:00:00:00:01 nud permanent dev eth{rail}"
            self._sandbox.shell(self._on(source, f"ip neighbour replace {entry}"))

    def move_cable(self, node, leaf, rail=0):
        """The topology that Slurm is told stays as it was."""
        bridges = [f"spine{rail}", *(f"leaf{rail}-{each}" for each in set(self.leaves))]
        flushes = [f"ip link set {bridge} type bridge fdb_flush" for bridge in bridges]
        self._sandbox.shell("\n".join([f"ip link set port{rail}-{node} master leaf{rail}-{leaf}", *flushes]))

    def mend(self):
        """Lifts every limit, and puts every cable back, with its port up."""
        lines = []
        for rail in range(self.rails):
            devices = [f"{end}{rail}-{leaf}" for end in ("up", "down") for leaf in set(self.leaves)]
            for node, leaf in enumerate(self.leaves):
                devices.append(f"port{rail}-{node}")
                lines.append(f"ip link set port{rail}-{node} master leaf{rail}-{leaf} up")
                lines.append(self._on(node, f"tc qdisc del dev eth{rail} root || true"))
            lines += [f"tc qdisc del dev {device} root || true" for device in devices]
            bridges = [f"spine{rail}", *(f"leaf{rail}-{leaf}" for leaf in set(self.leaves))]
            lines += [f"ip link set {bridge} type bridge fdb_flush" for bridge in bridges]
        self._sandbox.shell("\n".join(lines))
