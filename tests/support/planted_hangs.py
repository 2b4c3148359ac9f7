"""Seeded hangs and long pauses of a real PyTorch job on the test cluster, and what `watch` says of them."""

import os
import random
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from cluster.nodes import Cluster
from cluster.storage import Storage
from program import PROGRAM, summary, wait_for
from pytorch import JOBS, use_own_links

ALARM = "nothing has moved"
HANG_AFTER = 4

# The job's function, the right cause, and the function that the stack must show.
HANGS = {
    "asleep": ("asleep", "stuck", "asleep"),
    "spinning": ("spinning", "stuck", "spinning"),
    "holding_the_lock": ("holding_the_lock", "stuck", "holding_the_lock"),
    "stopped": ("stopped", "stuck", ""),
    "sample_asleep": ("sample_asleep", "stuck", "sample_asleep"),
    "killed": ("killed", "dead", ""),
    "node_without_power": ("waiting_for_the_test", "dead", ""),
    "reading": ("reading", "storage", "reading"),
    "sample_reading": ("sample_reading", "storage", "sample_reading"),
    "in_another_collective": ("in_another_collective", "mismatch", "in_another_collective"),
    "in_another_group": ("in_another_group", "mismatch", "in_another_group"),
    "cut_link": ("waiting_for_the_test", "network", ""),
    "cut_path": ("waiting_for_the_test", "network", ""),
}
PAUSES = ["evaluating", "generating", "saving_slowly", "saving_by_hand", "compiling", "computing"]


@dataclass
class Case:
    kind: str
    nodes: int = 3
    ranks_per_node: int = 1
    rank: int = 1
    layout: str = "ddp"
    workers: int = 0
    step: int = 8
    seconds: float = 3600

    @property
    def node(self):
        return self.rank // self.ranks_per_node

    def truth(self):
        """The cause, the ranks and the hosts."""
        cause, host = HANGS[self.kind][1], f"node{self.node}"
        if cause == "network":
            return cause, [], [host] if self.kind == "cut_link" else []
        first = self.node * self.ranks_per_node
        whole_node = list(range(first, first + self.ranks_per_node))
        return cause, whole_node if self.kind == "node_without_power" else [self.rank], [host]


def seeded(seed, kinds):
    """Any len(kinds) seeds in a row give every kind once."""
    chance, kind = random.Random(seed), list(kinds)[seed % len(kinds)]
    nodes, each = chance.choice([(3, 1), (4, 1)] if kind == "cut_path" else [(2, 2), (3, 1), (4, 1)])
    layouts = ["ddp"] + ["groups"] * (nodes * each == 4) + ["pipeline"]
    # These take a majority in one collective to tell who has strayed, and a path that is in use.
    layout = "ddp" if kind.startswith(("in_another", "cut_path")) else chance.choice(layouts)
    seconds = chance.uniform(2, 3.5) * HANG_AFTER if kind in PAUSES else 3600
    rank, workers, step = chance.randrange(nodes * each), chance.randint(0, 2), chance.randint(3, 15)
    return Case(kind, nodes, each, rank, layout, workers, step, seconds)


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [*children, *(further for child in children for further in descendants(child))]


class Job:
    """Each rank is started by hand, so that no launcher ends the job. Use it in a `with`."""

    def __init__(self, case, folder, python, options=(), more=()):
        self.case, self.folder = case, Path(folder).resolve()
        self.file, self._trigger = self.folder / "w.h5", self.folder / "trigger"
        self._line = [PROGRAM, "watch", "--output", self.file, "--hang-after", f"{HANG_AFTER}s", *options]
        self._line += ["--", python, JOBS / "hangs.py", HANGS.get(case.kind, [case.kind])[0], *more]
        for name in ("rank", "layout", "workers", "step", "seconds"):
            self._line += [f"--{name}", getattr(case, name)]
        self._line += ["--meet", self.folder / "meet", "--due", self.folder / "due"]

    def __enter__(self):
        with ExitStack() as stack:
            self._cluster = stack.enter_context(Cluster(self.case.nodes))
            use_own_links(self._cluster)
            file = self._file_that_hangs() if self.case.kind.endswith("reading") else self._trigger
            log = stack.enter_context((self.folder / "log").open("a"))
            self.ranks = [
                self._start(rank, file, log) for rank in range(self.case.nodes * self.case.ranks_per_node)
            ]
            stack.callback(self._cut_power, self.ranks)
            self._plant()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start(self, rank, file, log):
        size = self.case.nodes * self.case.ranks_per_node
        words = ["env", f"RANK={rank}", f"WORLD_SIZE={size}", *self._line, "--file", file]
        line = self._cluster.on_node(rank // self.case.ranks_per_node, *words)
        return subprocess.Popen(list(map(str, line)), stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _file_that_hangs(self):
        (self.folder / "data").mkdir()
        (self.folder / "data/sample").write_bytes(bytes(1000))
        storage = Storage(self._cluster, self.folder / "data")
        storage.add_latency(self.case.node, **{"read" if self.case.step % 2 else "open_file": 600})
        return storage.path / "sample"

    @staticmethod
    def _cut_power(ranks):
        pids = [pid for rank in ranks if rank.poll() is None for pid in (rank.pid, *descendants(rank.pid))]
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for rank in ranks:
            rank.wait()

    def _plant(self):
        case, fabric = self.case, self._cluster.fabric
        if HANGS.get(case.kind, [""])[0] != "waiting_for_the_test":
            return
        wait_for((self.folder / "due").exists, 120)
        time.sleep(1)
        (self.folder / "due").touch()
        if case.kind == "cut_path":
            fabric.cut_path(case.node, (case.node + 1) % case.nodes)
        else:
            fabric.cut_link(case.node)
        if case.kind == "node_without_power":
            self._cut_power(self.ranks[case.node * case.ranks_per_node :][: case.ranks_per_node])
        self._trigger.touch()

    def said(self):
        return (self.folder / "log").read_text()

    def has_ended(self):
        return all(rank.poll() is not None for rank in self.ranks)

    def answer(self):
        """The summary of the running job's file, once it has a hang. None if that does not come."""
        wait_for((self.folder / "due").exists, 120)
        deadline = time.monotonic() + 15 * HANG_AFTER
        while time.monotonic() < deadline:
            time.sleep(0.3)
            if ALARM in self.said() and self.file.exists():
                result = summary("report", self.file)
                if result.get("hang"):
                    return result
        return None


def said_of(result):
    """As Case.truth(), of all the hang's findings together."""
    found = [finding for finding in result["findings"] if finding["kind"] == "hang"]
    causes = "+".join(sorted({row["cause"] for row in result["hang"]}))
    return causes, *(sorted({one for finding in found for one in finding[key]}) for key in ("ranks", "hosts"))
