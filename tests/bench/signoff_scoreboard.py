#!/usr/bin/python3
"""Plants seeded faults on 8 to 32 nodes, and scores `stallmap validate`. It resumes in FOLDER."""

import argparse
import json
import random
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from cluster.nodes import Cluster
from program import PROGRAM, launch

LINK_MBIT = 100
PER_LEAF = 4
# It ends with this script, even if that is killed.
BUSY_LOOP = ["setpriv", "--pdeathsig", "KILL", "sh", "-c", "while :; do :; done"]


class Scenario:
    """Every third seed is healthy. `expected` has each fault's kind, hosts or switch, and direction."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes = self.random.choice((8, 8, 12, 12, 12, 16, 16, 16, 24, 32))
        self.leaves = self.nodes // PER_LEAF
        self.uplink = self.random.choice((None, None, 2, 1))  # in links
        self.busy = self.random.random() < 0.25
        self.count = 0 if seed % 3 == 0 else self.random.randint(1, 3)
        self.free = self.random.sample(range(self.nodes), self.nodes)
        self.expected = []
        self.planted = []
        self.seconds = 12 + self.nodes // 4

    def plant(self, fabric):
        for leaf in range(self.leaves if self.uplink else 0):
            fabric.limit_uplink(leaf, self.uplink * LINK_MBIT)
        kinds = [
            self.link,
            self.link,
            self.slight_link,
            self.slight_link,
            self.dead_path,
            self.dead_path,
            self.flap,
        ]
        kinds += [self.slow_uplink] * (self.leaves >= 3) + [self.moved_cable] * bool(self.uplink)
        kinds += [self.slow_path] * (self.nodes <= 12)
        for kind in self.random.sample(kinds, self.count):
            self.planted.append(kind.__name__)
            kind(fabric)

    def link(self, fabric, share=None):
        node, direction = self.free.pop(), self.random.choice(("send", "receive", "both"))
        fabric.limit_link(node, LINK_MBIT * (share or self.random.uniform(0.2, 0.85)), direction)
        self.expected.append(["slow_link", [f"node{node}"], direction])

    def slight_link(self, fabric):
        self.link(fabric, 0.9)

    def dead_path(self, fabric):
        pair = [self.free.pop(self.free.index(0) if 0 in self.free else -1), self.free.pop()]
        fabric.cut_path(*pair)
        self.expected.append(["unreachable", sorted(f"node{node}" for node in pair), None])

    def flap(self, fabric):
        node = self.free.pop()
        fabric.flap_link(node)
        self.expected.append(["link_flapped", [f"node{node}"], None])

    def slow_uplink(self, fabric):
        leaf = self.random.randrange(self.leaves)
        fabric.limit_uplink(leaf, (self.uplink or PER_LEAF) * LINK_MBIT * self.random.uniform(0.25, 0.5))
        self.expected.append(["slow_uplink", [f"leaf{leaf}"], None])

    def moved_cable(self, fabric):
        node = self.free.pop()
        fabric.move_cable(node, (node // PER_LEAF + self.random.randrange(1, self.leaves)) % self.leaves)
        self.expected.append(["miscabled", [f"node{node}"], None])

    def slow_path(self, fabric):
        source, target = self.free.pop(), self.free.pop()
        fabric.limit_path(source, target, LINK_MBIT * self.random.uniform(0.1, 0.3), LINK_MBIT)
        self.expected.append(["slow_path", sorted((f"node{source}", f"node{target}")), None])
        self.seconds += 6


def named(result):
    return sorted(
        [f["kind"], sorted(f["hosts"]) or [f["switch"]], f["direction"] if f["kind"] == "slow_link" else None]
        for f in result["findings"]
        if f["severity"] == "fail"
    )


def run(seed, folder, shortest):
    scenario = Scenario(seed)
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(scenario.nodes, nodes_per_leaf=PER_LEAF, link_mbit=LINK_MBIT))
        cluster.share_memory()
        scenario.plant(cluster.fabric)
        topology = cluster.sandbox.write("topology.conf", cluster.fabric.topology())
        for _ in range(2 * scenario.busy):
            hog = stack.enter_context(subprocess.Popen(BUSY_LOOP))
            stack.callback(hog.kill)
        words = ["--topology", topology, "--time", f"{scenario.seconds * shortest}s", "--timeout", "20s"]
        done = launch(
            cluster.mpirun(
                PROGRAM, "validate", *words, "--output", folder / f"{seed}.h5", "--force", "--json", "-"
            )
        )
    result = json.loads(done.stdout) if done.returncode in (0, 1) and done.stdout else None
    return {
        **{name: getattr(scenario, name) for name in ("nodes", "uplink", "busy", "planted")},
        "expected": sorted(scenario.expected),
        "named": named(result) if result else done.stderr[-500:],
        "seconds": result and result["elapsed_seconds"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--time-factor", type=float, default=1, help="on each scenario's --time")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    runs, right = Counter(), Counter()
    for seed in range(options.first, options.first + options.count):
        path = options.folder.resolve() / f"{seed}.json"
        if not path.exists():
            path.write_text(json.dumps(run(seed, path.parent, options.time_factor)))
        row = json.loads(path.read_text())
        exact = row["named"] == row["expected"]
        print(seed, "right" if exact else "WRONG", row, file=sys.stderr, flush=True)
        kind = "with faults" if row["planted"] else "healthy"
        for group in {
            kind,
            *(f"  with {name}" for name in row["planted"]),
            *[f"{kind}, busy CPUs"] * row["busy"],
        }:
            runs[group] += 1
            right[group] += exact
    print("| Scenarios | Runs | Exactly right |\n|---|---|---|")
    for group in sorted(runs):
        print(f"| {group.strip()} | {runs[group]} | {right[group]} |")


if __name__ == "__main__":
    main()
