"""Seeded random scenarios for the scoreboard. Each one's truth follows from how it is built.

A severity is the faulty stage's time over the GPU's step. The mildest, 1.18, costs 15% of the throughput.
"""

import random
from dataclasses import dataclass, field

from photos import picture

FILE = 32 << 10
GRADIENT = 1 << 20
BATCH = 8


def write_data(folder):
    """The data sets, by name. None depends on a scenario's seed."""
    chance = random.Random(0)
    sizes = {
        "files": [FILE] * 256,
        "few": [FILE] * 24,
        "tiny": [4096] * 256,
        "unequal": [4096 * round(FILE / 4096 * 2 ** chance.uniform(-2.5, 1.6)) for _ in range(256)],
    }
    for name, each in sizes.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, size in enumerate(each):
            (folder / name / f"{number}.bin").write_bytes(chance.randbytes(size))
    (folder / "photos").mkdir(exist_ok=True)
    for number in range(64):
        picture(number).save(folder / f"photos/{number}.jpg", quality=75)


@dataclass
class Scenario:
    kind: str
    nodes: int
    step: float
    limiter: str = "gpu"
    culprits: list = field(default_factory=list)
    limiting_property: str | None = None  # None where more than one would be right
    data: str = "files"
    batch: int = BATCH
    gradient: int = 64 << 10
    ranks_per_node: int = 1
    gpus: bool = False
    options: list = field(default_factory=list)
    faults: list = field(default_factory=list)  # (name, value, nodes)

    @property
    def demand(self):
        """The bytes per second that would keep one node's GPUs busy."""
        return self.batch * FILE * self.ranks_per_node / self.step

    def link_for(self, seconds):
        """The Mbit/s at which the all-reduce takes that long."""
        ranks = self.nodes * self.ranks_per_node
        return 2 * (ranks - 1) / ranks * self.gradient * 8 / 0.95 / seconds / 1e6

    def plant(self, name, value, nodes=()):
        self.faults.append((name, value, list(nodes)))

    def blame(self, limiter, *nodes, what=None):
        self.limiting_property = what or {"storage": "bandwidth", "cpu": "cores", "network": "bandwidth"}.get(
            limiter
        )
        self.limiter, self.culprits = limiter, [f"node{node}" for node in nodes]

    def setup(self, doubled=False):
        """The faults and the step time, if `doubled` with the limiting resource really twice as fast."""
        twice = self.limiter if doubled else None
        changes = {
            ("storage", "disk"): lambda rate: 2 * rate,
            ("storage", "server"): lambda rate: 2 * rate,
            ("storage", "latency"): lambda seconds: seconds / 2,
            ("storage", "metadata"): lambda seconds: seconds / 2,
            ("storage", "pause"): lambda pause: (pause[0] / 2, pause[1]),
            ("network", "link"): lambda rate: 2 * rate,
            ("network", "send"): lambda rate: 2 * rate,
            ("network", "receive"): lambda rate: 2 * rate,
            ("network", "delay"): lambda seconds: seconds / 2,
            ("cpu", "cpu"): lambda cpus: 2 * cpus,
            ("cpu", "bind"): lambda _: "0,1",
        }
        written = []
        for name, value, nodes in self.faults:
            value = changes.get((twice, name), lambda same: same)(value)
            text = "/".join(map(str, value)) if isinstance(value, tuple) else value
            written.append(f"{name}={text}" + ("@" + ",".join(map(str, nodes)) if nodes else ""))
        return written, self.step / (2 if twice == "gpu" else 1)


class Builder:
    """Each public method builds one kind of scenario. `prep_seconds` is a photograph's cost here."""

    def __init__(self, seed, prep_seconds):
        self._chance = chance = random.Random(seed)
        self._prep_seconds = prep_seconds
        self._severity = 1.18 * (2.8 / 1.18) ** chance.random()
        self._s = Scenario("", chance.randint(2, 8), chance.uniform(0.06, 0.09))
        self._s.plant("link", 800)

    def _node(self):
        return self._chance.randrange(self._s.nodes)

    def _sound_disks(self):
        self._s.plant("disk", 8 * self._s.demand)

    def _slow_disk(self, severity, node):
        self._s.plant("disk", self._s.demand / severity, [node])

    def _photos(self, cpus):
        """Each node needs that many CPUs to keep up."""
        s = self._s
        s.data, s.batch = "photos", max(2, round(cpus * s.step / self._prep_seconds))
        return s.batch * self._prep_seconds / s.step

    def _slow_link(self, severity, node):
        s = self._s
        s.gradient = GRADIENT
        # The first bucket is ready half-way through the step.
        s.plant(self._chance.choice(["link", "send", "receive"]), s.link_for((severity - 0.5) * s.step), [node])

    def healthy(self):
        self._sound_disks()

    def healthy_photos(self):
        self._photos(0.6 / max(self._s.nodes, 3))

    def storage_one_node(self):
        self._sound_disks()
        self._slow_disk(self._severity, node := self._node())
        self._s.blame("storage", node)

    def storage_all_nodes(self):
        self._s.plant("disk", self._s.demand / self._severity)
        self._s.blame("storage")

    def storage_shared_server(self):
        self._s.plant("server", self._s.nodes * self._s.demand / self._severity)
        self._s.blame("storage")

    def storage_latency(self):
        s = self._s
        s.options += ["--read-threads", 2]
        s.plant(what := self._chance.choice(["latency", "metadata"]), 2 * self._severity * s.step / s.batch)
        s.blame("storage", what=what)

    def starved_cpu(self):
        need = self._photos(min(0.4, 1.2 / self._s.nodes))
        self._s.plant("cpu", need / self._severity, [node := self._node()])
        self._s.blame("cpu", node)

    def bound_to_one_core(self):
        self._s.nodes = self._chance.randint(2, 4)
        self._photos(self._chance.uniform(1.3, 1.6) / self._s.nodes)
        self._s.plant("bind", "0")
        # The nodes share that core, so each loses it to the others' work.
        self._s.blame("cpu", what="other_work")

    def slow_link(self):
        # Between two nodes, nothing can tell whose end is slow.
        self._s.nodes = self._chance.randint(3, 8)
        self._sound_disks()
        self._slow_link(self._severity, node := self._node())
        self._s.blame("network", node)

    def thin_network(self):
        s = self._s
        self._sound_disks()
        s.gradient = GRADIENT
        s.plant("link", s.link_for((self._severity - 0.5) * s.step))
        s.blame("network")

    def slow_gpu(self):
        s = self._s
        s.nodes, s.gpus = self._chance.randint(2, 4), True
        self._sound_disks()
        s.plant("gpu", f"slow={1 / min(self._severity, 2):.3f}", [node := self._node()])
        s.blame("gpu", node)

    def intermittent_straggler(self):
        s = self._s
        # The queues ride out about five steps of a pause.
        s.plant("pause", (self._chance.uniform(10, 12) * s.step, 8 * s.batch), [node := self._node()])
        s.plant("latency", 0.002, [other for other in range(s.nodes) if other != node])
        s.blame("storage", node)
        s.limiting_property = None

    def two_faults(self):
        s = self._s
        s.nodes = self._chance.randint(3, 8)
        disk, link = self._chance.sample(range(s.nodes), 2)
        worse = self._chance.choice(["storage", "network"])
        self._sound_disks()
        self._slow_disk(2.3 if worse == "storage" else 1.5, disk)
        self._slow_link(2.3 if worse == "network" else 1.5, link)
        s.blame(worse, disk if worse == "storage" else link)

    def trap_largest_share(self):
        s = self._s
        s.gradient = GRADIENT
        s.options += ["--overlap", "off"]
        s.plant("link", s.link_for(0.7 * s.step))
        s.plant("disk", s.demand / 2.1)
        s.blame("storage")

    def trap_reads_cost_cpu(self):
        s = self._s
        s.nodes, s.data, s.batch = self._chance.randint(2, 3), "tiny", 512
        s.plant("cpu", self._chance.uniform(0.07, 0.1), [node := self._node()])
        s.blame("cpu", node)

    def trap_page_cache(self):
        # The files were just written, so all are in the page cache, and the run wraps round them.
        if self._chance.random() < 0.5:
            self._s.data = "few"
        else:
            self._s.options += ["--read-method", "evict"]
        self.storage_all_nodes()

    def trap_full_queues(self):
        self._severity = 1.3
        self._s.options += ["--prefetch", 16]
        self.storage_all_nodes()

    def trap_unequal_samples(self):
        self._s.data = "unequal"
        self.storage_all_nodes()

    def trap_waiting_ranks_spin(self):
        # Two ranks share each quota, so one that spun while it waited would take the other's CPU.
        s = self._s
        s.nodes, s.ranks_per_node = self._chance.randint(2, 3), 2
        s.plant("cpu", 2 * self._photos(0.2) / self._severity)
        s.blame("cpu")

    def trap_shared_memory(self):
        self._s.nodes, self._s.ranks_per_node = self._chance.randint(2, 4), 2
        self.thin_network()


class DelayBuilder(Builder):
    """Small collectives, and a delay on every link."""

    def _delay(self, seconds, calls):
        """In all, over that many all-reduces. A ring takes two hops for each other node."""
        s = self._s
        s.nodes, s.options = self._chance.randint(2, 4), ["--collectives", f"all_reduce:4K:all:off:{calls}"]
        self._sound_disks()
        s.plant("delay", seconds / calls / (2 * (s.nodes - 1)))

    def network_latency(self):
        self._delay(self._severity * self._s.step / 2, 8)
        self._s.blame("network", what="latency")

    def healthy_with_a_short_delay(self):
        # One call, because the machine that delays the traffic takes time of its own for each packet.
        self._s.step *= 4
        self._delay(0.02 * self._s.step, 1)


def scenario(seed, prep_seconds, family=Builder):
    """Seeds in a row give each of the family's kinds in turn."""
    kinds = [name for name in vars(family) if not name.startswith("_")]
    builder = family(seed, prep_seconds)
    kind = kinds[seed % len(kinds)]
    getattr(builder, kind)()
    builder._s.kind = kind
    return builder._s
