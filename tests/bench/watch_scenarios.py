"""Seeded faults of a real PyTorch job. Each one's truth follows from how it is built.

A severity is the faulty stage's time over the compute's. A fix is either twice a resource, which a what-if
predicts, or the remedy of that name, with the value that stallmap gives.
"""

import random
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from photos import picture
from pytorch import TRAIN

BATCH = 4
PERIOD = 8  # steps from one pause to the next
READS_PER_FILE = 2
PREP_SECONDS = 0.0018  # roughly, for one photograph
OWN_CPU_SECONDS = 0.008  # and for the rest of a step


def write_data(folder):
    """Returns a photograph's mean size."""
    paths = [folder / f"class{number % 4}/{number}.jpg" for number in range(192)]
    for number, path in enumerate(paths):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            picture(number, (320, 240)).save(path, quality=90)
    return sum(path.stat().st_size for path in paths) / len(paths)


def write_parquet(folder):
    """Of the photographs there. A row group is a batch, so that a short job reads many."""
    paths = sorted(folder.rglob("*.jpg"))
    for shard in range(8):
        rows = pa.table(
            {"image": [{"bytes": path.read_bytes(), "path": path.name} for path in paths[shard::8]]}
        )
        pq.write_table(rows, folder / f"{shard}.parquet", row_group_size=BATCH, write_statistics=False)


@dataclass
class Setup:
    options: dict = field(default_factory=dict)  # of the job; a value may be (value, rank)
    faults: dict = field(default_factory=dict)  # of the cluster: (name, node or None) -> value

    def words(self):
        words = []
        for name, value in self.options.items():
            text = "@".join(map(str, value)) if isinstance(value, tuple) else value
            words += [f"--{name}"] if value is True else [f"--{name}", text]
        return words

    def planted(self):
        return [
            f"{name}={value}" + ("" if node is None else f"@{node}")
            for (name, node), value in self.faults.items()
            if not name.startswith("store-")
        ]

    def front_of(self, node):
        """The options of the node's way to the object store. None if the job uses no store."""
        return [
            f"--{name.removeprefix('store-')}={value}"
            for (name, where), value in self.faults.items()
            if name.startswith("store-") and where in (None, node)
        ]


@dataclass
class Scenario:
    kind: str
    nodes: int
    setup: Setup
    ranks_per_node: int = 1
    limiter: str = "gpu"
    culprits: list = field(default_factory=list)
    others: list = field(default_factory=list)  # hosts with a lesser fault
    remedy: str | None = None
    mend: Setup = field(default_factory=Setup)
    job: Path = TRAIN

    def fixed(self, value=None):
        """`value` is the remedy's."""
        options = self.setup.options | self.mend.options
        if self.remedy == "num_workers":
            options |= {"workers": int(value), "persistent": True}
        return Setup(options, self.setup.faults | self.mend.faults)


class Builder:
    """Each public method builds one kind of scenario."""

    def __init__(self, seed, file_bytes, healthy):
        self._chance = chance = random.Random(seed)
        self._severity = 1.3 * (2.8 / 1.3) ** chance.random()
        # Four ranks on two cores lose 10 to 25 ms a step to each other, so a healthy job needs a long step.
        self._step = round(chance.uniform(0.08, 0.11) * (3 if healthy else 1), 4)
        self._demand = BATCH * file_bytes / self._step
        self._s = Scenario("", chance.choice([2, 2, 3, 3, 4]), Setup({"step": self._step, "batch": BATCH}))
        self._options, self._faults = self._s.setup.options, self._s.setup.faults
        self._options["steps"] = 32 if healthy else 48
        self._faults["link", None] = 800

    def _node(self):
        return self._chance.randrange(self._s.nodes)

    def _blame(self, limiter, *nodes, remedy=None):
        self._s.limiter, self._s.culprits, self._s.remedy = limiter, [f"node{node}" for node in nodes], remedy

    def _fault(self, name, node, value, mended):
        self._faults[name, node], self._s.mend.faults[name, node] = value, mended

    def _option(self, name, value, mended):
        self._options[name], self._s.mend.options[name] = value, mended

    def _disk(self, name, node, rate):
        self._options["cold"] = True
        self._fault(name, node, rate, 2 * rate)

    def _per_sample(self, workers, severity=None):
        return max(workers, 1) * (severity or self._severity) * self._step / BATCH

    def _extra(self):
        """A pause in each step that makes it as much longer as the severity says."""
        return (self._severity - 1) * self._step

    def _link_for(self, seconds):
        self._options["gradient"] = 1 << 20
        return 2 * (self._s.nodes - 1) / self._s.nodes * (1 << 20) * 8 / 0.95 / seconds / 1e6

    def slow_disk(self):
        self._faults["disk", None] = 8 * self._demand
        self._disk("disk", node := self._node(), self._demand / self._severity)
        self._blame("storage", node)

    def slow_disks(self):
        self._disk("disk", None, self._demand / self._severity)
        self._blame("storage")

    def shared_server(self):
        self._disk("server", None, self._s.nodes * self._demand / self._severity)
        self._blame("storage")

    def slow_opens_on_one_node(self):
        self._fault("metadata", node := self._node(), self._per_sample(2), self._per_sample(2) / 2)
        self._blame("storage", node)

    def slow_reads(self):
        delay = self._per_sample(2) / READS_PER_FILE
        self._fault("latency", None, delay, delay / 2)
        self._blame("storage")

    def storage_pauses(self):
        pause = self._chance.uniform(10, 14) * self._step
        self._fault("pause", node := self._node(), f"{pause}/{12 * BATCH}", f"{pause / 2}/{12 * BATCH}")
        self._blame("storage", node)

    def too_few_workers_for_slow_opens(self):
        self._options["workers"] = workers = self._chance.randint(1, 2)
        self._faults["metadata", None] = self._per_sample(workers)
        self._blame("storage", remedy="num_workers")

    def no_workers_and_slow_opens(self):
        self._options["workers"] = 0
        self._faults["metadata", None] = self._extra() / BATCH
        self._blame("storage", remedy="num_workers")

    def no_workers(self):
        self._s.nodes = self._chance.randint(1, 2)
        self._options |= {"workers": 0, "transform": self._chance.uniform(0.25, 0.45) * self._step / BATCH}
        self._blame("cpu", remedy="num_workers")

    def too_few_workers(self):
        self._s.nodes = 1
        self._options |= {"workers": 1, "transform": self._per_sample(1, self._chance.uniform(1.2, 1.5))}
        self._blame("cpu", remedy="num_workers")

    def slow_transform(self):
        self._s.nodes = self._chance.randint(2, 3)
        self._options["workers"] = 1
        seconds, node = self._per_sample(1), self._node()
        self._option("transform", (seconds, node), ((seconds - PREP_SECONDS) / 2, node))
        self._blame("cpu", node)

    def cpu_quota(self):
        self._s.nodes = self._chance.randint(2, 3)
        self._options["transform"] = 0.004
        need = (BATCH * (0.004 + PREP_SECONDS) + OWN_CPU_SECONDS) / self._step
        self._fault("cpu", node := self._node(), need / self._severity, 2 * need / self._severity)
        self._blame("cpu", node)

    def restarted_workers(self):
        self._s.nodes = self._chance.randint(1, 2)
        self._options |= {
            "workers": 1,
            "epoch-steps": PERIOD,
            "worker-start": PERIOD * min(self._extra(), self._step),
        }
        self._s.mend.options["persistent"] = True
        self._blame("cpu", remedy="persistent_workers")

    def sleeping_data_set(self):
        self._option("sleep", self._per_sample(2), self._per_sample(2) / 2)
        self._blame("loader")

    def garbage_collection(self):
        self._s.nodes = self._chance.randint(1, 2)
        self._options["collect-every"] = self._chance.choice([2, 3, 4])
        self._s.mend.options["freeze"] = True
        self._blame("host", remedy="gc.freeze")

    def logging_on_one_rank(self):
        self._option("logging", (self._extra(), node := self._node()), (self._extra() / 2, node))
        self._blame("host", node)

    def checkpoints(self):
        self._options |= {"checkpoint-every": PERIOD, "checkpoint": PERIOD * min(self._extra(), self._step)}
        self._s.mend.options["in-background"] = True
        self._blame("checkpoint", 0, remedy="async_save")

    def slow_link(self):
        # Between two nodes, nothing can tell whose end is slow.
        self._s.nodes = self._chance.randint(3, 4)
        rate = self._link_for(self._extra())
        self._fault("link", node := self._node(), rate, 2 * rate)
        self._blame("network", node)

    def thin_network(self):
        overlaps = self._chance.random() < 0.5
        rate = self._link_for(self._extra() + overlaps * self._step / 2)
        self._options |= {"buckets": True} if overlaps else {}
        self._fault("link", None, rate, 2 * rate)
        self._blame("network")

    def slow_gpu(self):
        self._s.nodes, self._s.ranks_per_node = self._chance.choice([(2, 1), (3, 1), (4, 1), (2, 2)])
        rank = self._chance.randrange(self._s.nodes * self._s.ranks_per_node)
        self._option("slow", (min(self._severity, 2), rank), 1)
        self._blame("gpu", rank // self._s.ranks_per_node, remedy="--exclude")

    def longer_batches_on_one_rank(self):
        longer = 1 + (min(self._severity, 2) - 1) * 2
        self._option("longer", (longer, node := self._node()), 1 + (longer - 1) / self._s.nodes)
        self._blame("imbalance", node, remedy="balance")

    def uneven_batches(self):
        self._s.nodes = self._chance.randint(3, 4)
        self._option("uneven", self._chance.uniform(0.5, 0.8), 0)
        self._blame("imbalance", remedy="balance")

    def slow_disk_and_slow_gpu(self):
        self._s.nodes = self._chance.randint(3, 4)
        disk, gpu = self._chance.sample(range(self._s.nodes), 2)
        self._faults["disk", None] = 8 * self._demand
        self._disk("disk", disk, self._demand / self._chance.uniform(2.2, 2.8))
        self._options["slow"] = (1.3, gpu)
        self._blame("storage", disk)
        self._s.others = [f"node{gpu}"]

    def healthy(self):
        self._options["cold"] = True
        self._faults["disk", None] = 8 * self._demand

    def healthy_with_busy_workers(self):
        self._faults["metadata", None] = self._per_sample(2, self._chance.uniform(0.5, 0.7))

    def healthy_with_evaluation(self):
        self._options["evaluate-every"] = PERIOD

    def healthy_with_hidden_transfers(self):
        self._options["buckets"] = True
        self._faults["link", None] = self._link_for(0.08 * self._step)

    def healthy_with_two_ranks_on_a_node(self):
        self._s.nodes, self._s.ranks_per_node = 2, 2


class DelayBuilder(Builder):
    """A small gradient, and a delay on every link."""

    def _hop(self, seconds):
        """The delay at which gloo's ring takes about that long. It asks before each of its sends."""
        self._options["gradient"] = 4096
        return seconds / (4 * (self._s.nodes - 1))

    def network_latency(self):
        delay = self._hop(self._extra())
        self._fault("delay", None, delay, delay / 2)
        self._blame("network")

    def healthy_with_a_short_delay(self):
        self._faults["delay", None] = self._hop(0.02 * self._step)


class StoreBuilder(Builder):
    """The photographs are in Parquet files, or in an object store that boto3 reads."""

    def _parquet(self):
        self._options["parquet"] = True
        self._faults["disk", None] = 8 * self._demand

    def parquet_on_a_slow_disk(self):
        self._parquet()
        self.slow_disk()

    def parquet_on_slow_disks(self):
        self._parquet()
        self.slow_disks()

    def parquet_with_a_slow_transform(self):
        self._parquet()
        self.slow_transform()

    def s3_latency(self):
        self._s.nodes, delay = 2, self._per_sample(2)
        self._fault("store-latency", None, delay, delay / 2)
        self._blame("storage")

    def s3_bandwidth_on_one_node(self):
        self._s.nodes, rate = self._chance.randint(2, 3), self._demand / self._severity
        self._faults["store-latency", None] = 0
        self._fault("store-bandwidth", node := self._node(), rate, 2 * rate)
        self._blame("storage", node)

    def too_few_workers_for_s3(self):
        self._s.nodes, self._options["workers"] = self._chance.randint(1, 2), 1
        self._faults["store-latency", None] = self._per_sample(1)
        self._blame("storage", remedy="num_workers")

    def healthy_on_parquet(self):
        self._parquet()

    def healthy_on_s3(self):
        self._s.nodes = 2
        self._faults["store-latency", None] = self._per_sample(2, self._chance.uniform(0.2, 0.5))


def scenario(seed, file_bytes, family=Builder):
    """Seeds in a row give each of the family's kinds in turn."""
    kinds = [name for name in vars(family) if not name.startswith("_")]
    kind = kinds[seed % len(kinds)]
    builder = family(seed, file_bytes, kind.startswith("healthy"))
    getattr(builder, kind)()
    builder._s.kind = kind
    return builder._s
