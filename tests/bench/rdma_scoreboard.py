#!/usr/bin/python3
"""Plants a seeded fault in one port of emulated machines, and scores `validate` on real verbs. It resumes."""

import argparse
import json
import random
import sys
from collections import Counter
from functools import partial
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

import port_faults
from cluster.machines import Machines


def run(seed, folder):
    """Every third seed is healthy, and the others take the kinds of fault in turn."""
    draw = random.Random(seed)
    nodes, ranks, mbit = draw.choice((3, 3, 4)), draw.choice((1, 1, 2)), draw.choice((30, 40, 60))
    kinds = list(port_faults.KINDS)
    kind = "healthy" if seed % 3 == 0 else kinds[(seed - seed // 3) % len(kinds)]
    node, rail = draw.choice((0, *range(nodes))), draw.randrange(2)
    direction = draw.choice(("send", "receive")) if kind == "one_way" else "both"
    late = kind in ("unplugged", "silent") and draw.random() < 0.5
    delay = 0.002 if kind == "healthy" and draw.random() < 0.3 else 0
    with Machines(nodes, rails=2, link_mbit=mbit) as machines:
        share, seconds = draw.uniform(0.2, 0.8), draw.uniform(0.005, 0.01)
        plant = partial(port_faults.plant, machines, kind, node, rail, mbit * share, direction, seconds)
        for each in range(nodes if delay else 0):
            machines.delay(each, rail, delay)
        if kind != "healthy" and not late:
            plant()
        result = port_faults.run(
            machines,
            *("validate", "--time", "60s"),
            meanwhile=(f"testing the rail of rxe{rail}", plant) if late else None,
            output=folder / f"{seed}.h5",
            ranks_per_node=ranks,
        )
        expected = set() if kind == "healthy" else {(f"node{node}", machines.pci_address(rail))}
    failures = port_faults.failures(result)
    right = port_faults.ports_named(result) == expected and result["exit"] == len(expected)
    right = right and all(finding["kind"] in port_faults.KINDS[kind] for finding in failures)
    if kind in ("slow", "one_way"):
        right = right and [finding["direction"] for finding in failures] == [direction]
    return {
        **{"kind": kind, "nodes": nodes, "ranks": ranks, "node": node, "rail": rail, "late": late},
        **{"delay": delay, "right": right, "seconds": result["elapsed_seconds"], "error": result["error"]},
        "told": [finding["text"] for finding in failures],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="under /tmp, which the machines share")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=36)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    runs, right = Counter(), Counter()
    for seed in range(options.first, options.first + options.count):
        path = options.folder.resolve() / f"{seed}.json"
        if not path.exists():
            path.write_text(json.dumps(run(seed, path.parent)))
        row = json.loads(path.read_text())
        print(seed, "right" if row["right"] else "WRONG", row, file=sys.stderr, flush=True)
        faulty = row["kind"] != "healthy"
        groups = {"all faults": faulty, "on rank 0's node": faulty and row["node"] == 0, "late": row["late"]}
        for group in [row["kind"], *(name for name, member in groups.items() if member)]:
            runs[group] += 1
            right[group] += row["right"]
    print("| Scenarios | Runs | Exactly right |\n|---|---|---|")
    for group in sorted(runs):
        print(f"| {group} | {runs[group]} | {right[group]} |")


if __name__ == "__main__":
    main()
