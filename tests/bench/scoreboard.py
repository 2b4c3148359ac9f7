#!/usr/bin/python3
"""How often `stallmap run` names the planted fault, and how well it predicts doubling the resource. Needs root.

Results files are kept in FOLDER, and a run that is there is not repeated. They are diagnosed afresh each time.
"""

import argparse
import statistics
import sys
from collections import defaultdict
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from cluster import faults
from cluster.nodes import Cluster
from cluster.storage import Storage
from gpus import WITH_GPUS
from program import PROGRAM, launch, summary
from scenarios import scenario, write_data


def measure(case, data, output, time, doubled=False):
    planted, step = case.setup(doubled)
    with Cluster(case.nodes, nodes_per_leaf=4) as cluster:
        storage = Storage(cluster, data / case.data)
        for fault in planted:
            faults.plant(cluster, storage, fault)
        program = [WITH_GPUS, 1, PROGRAM, "run"] if case.gpus else [PROGRAM, "run", "--device", "emulated"]
        words = [
            "--data",
            storage.path,
            "--batch-size",
            case.batch,
            "--step-time",
            f"{step * 1e6:.0f}us",
            "--gradient-size",
            case.gradient,
        ]
        partial = output.with_suffix(".partial")
        done = launch(
            cluster.mpirun(
                *program,
                *words,
                *case.options,
                "--time",
                time,
                "--output",
                partial,
                "--force",
                ranks_per_node=case.ranks_per_node,
            )
        )
    # A run that fails is a miss, and is not tried again.
    if partial.exists():
        partial.rename(output)
    else:
        output.write_text(done.stderr)


def diagnosed(file):
    return summary("report", file) if file.read_bytes().startswith(b"\x89HDF") else None


def judge(case, result, truth):
    """Whether the verdict is right, the what-if's relative error, and whether its range holds the truth."""
    if result is None:
        return False, None, None
    verdict = result["verdict"]
    if case.kind.startswith("healthy"):
        blamed = verdict["hosts"] or any(finding["hosts"] for finding in result["findings"])
        return not blamed, None, None
    right = (verdict["limiter"], verdict["hosts"]) == (case.limiter, case.culprits)
    rate = truth and truth["samples_per_s"]["end_to_end"]
    for row in result["what_if"]:
        if row["resource"] == case.limiter and rate:
            return right, row["samples_per_s"] / rate - 1, row["low"] <= rate <= row["high"]
    return right, None, None


def prep_seconds(folder):
    """Measured once, so that a resumed scoreboard has the same scenarios."""
    file = folder / "prep.h5"
    if not file.exists():
        write_data(folder / "data")
        summary(
            "run",
            "--device",
            "emulated",
            "--data",
            folder / "data/photos",
            "--prep-threads",
            1,
            "--time",
            "4s",
            "--output",
            file,
        )
    return 1 / summary("report", file)["samples_per_s"]["prep"]


def table_row(name, scores):
    errors = sorted(abs(error) for _, error, _ in scores if error is not None)
    cells = [name, f"{sum(right for right, _, _ in scores)} of {len(scores)}", "", "", ""]
    if errors:
        inside = sum(bool(inside) for _, _, inside in scores)
        cells[2:] = (
            f"{statistics.median(errors):.1%}",
            f"{errors[-(-9 * len(errors) // 10) - 1]:.1%}",
            f"{inside} of {len(errors)}",
        )
    return "| " + " | ".join(cells) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--time", default="7s", help="of each run")
    parser.add_argument("--kinds", nargs="*", help="only those whose names begin so")
    parser.add_argument("--stored", action="store_true", help="score what is there, and run nothing")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    cost = prep_seconds(folder)
    by_kind = defaultdict(list)
    for seed in range(options.first_seed, options.first_seed + options.count):
        case = scenario(seed, cost)
        files = [
            folder / f"{seed}-{options.time}{suffix}.h5"
            for suffix in ([""] if case.kind.startswith("healthy") else ["", "-doubled"])
        ]
        if (options.kinds and not case.kind.startswith(tuple(options.kinds))) or (
            options.stored and not files[-1].exists()
        ):
            continue
        for doubled, file in enumerate(files):
            if not file.exists():
                measure(case, folder / "data", file, options.time, bool(doubled))
        result = diagnosed(files[0])
        right, error, inside = score = judge(case, result, diagnosed(files[-1]))
        by_kind[case.kind].append(score)
        said = f"{result['verdict']['limiter']} {result['verdict']['hosts']}" if result else "refused"
        predicted = "" if error is None else f"{error:+.1%}{'' if inside else ' outside'}"
        mark = "right" if right else f"WRONG, not {case.limiter} {case.culprits}"
        print(
            f"{seed} {case.kind}, {case.nodes} nodes: {mark}: {said} {predicted}",
            file=sys.stderr,
        )

    print(
        "| Scenario | Right | What-if error, median | 90th percentile | Truth in range |\n|---|---|---|---|---|"
    )
    for kind, scores in by_kind.items():
        print(table_row(kind.replace("_", " "), scores))
    print(
        table_row(
            "**all with a fault**",
            [score for kind, scores in by_kind.items() if not kind.startswith("healthy") for score in scores],
        )
    )


if __name__ == "__main__":
    main()
