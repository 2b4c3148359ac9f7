#!/usr/bin/python3
"""How well `stallmap run` predicts the real PyTorch jobs of watch_scoreboard.py, whose FOLDER it shares.

  from       run --from, under the condition in which the job was watched
  elsewhere  the same under another condition, against the real job there
  typed      with the options that the job's script gives away, and --observed-rate

It needs root. A run that is in FOLDER is not repeated, and all are judged afresh each time.
"""

import argparse
import math
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from gpus import WITH_GPUS
from program import PROGRAM, finish, start, summary
from watch_scenarios import BATCH, PREP_SECONDS, Setup, scenario, write_data
from watch_scoreboard import planted, rate_in, train

WAYS = ("from", "elsewhere", "typed")
HEALTHY = ("gpu", [])
COLUMNS = ["Scenario", "Runs", "Same limiter and host", "Stalled, but called healthy"]
COLUMNS += ["Rate's error, median", "90th percentile"]


def elsewhere(case, seed, file_bytes):
    """Other disks or links where those matter, and else another number of nodes."""
    options, faults = case.setup.options, case.setup.faults
    if case.kind == "healthy":
        rate = BATCH * file_bytes / options["step"] / 1.6
        return replace(case, setup=Setup(options, faults | {("disk", seed % case.nodes): rate}))
    if case.kind == "healthy_with_hidden_transfers":
        return replace(case, setup=Setup(options, faults | {("link", None): faults["link", None] / 16}))
    if case.mend.faults and seed // 28 % 2 == 0:
        return replace(case, setup=Setup(options, faults | case.mend.faults))
    fewer = case.nodes * case.ranks_per_node == 4 and f"node{case.nodes - 1}" not in case.culprits + case.others
    return replace(case, nodes=case.nodes + (-1 if fewer else 1))


def typed_options(case, data, observed):
    options = case.setup.options
    words = ["--data", data, "--batch-size", BATCH, "--step-time", f"{options['step']}s"]
    words += ["--workers", options.get("workers", 2), "--epoch-steps", options.get("epoch-steps", 0)]
    words += ["--gradient-size", options.get("gradient", 64 << 10)]
    words += ["--overlap", "on" if options.get("buckets") else "off"]
    cpu = options.get("transform", 0)
    own = f",{PREP_SECONDS + cpu[0]}s@{cpu[1]}" if isinstance(cpu, tuple) else ""
    words += ["--prep", "none", "--sample-cpu", f"{PREP_SECONDS + (0 if own else cpu)}s{own}"]
    return [*words, "--observed-rate", observed]


def predict(case, data, words_for, output, time):
    """The job's slow compute stands for a slow GPU, so it becomes a fault of the GPU stand-ins."""
    setup, program = case.setup, [PROGRAM, "run", "--device", "emulated"]
    if slow := setup.options.get("slow"):
        # The stand-ins compute on the CPUs. All are made slower, so that the same step takes less of those.
        speeds = [
            0.1 / (slow[0] if node == slow[1] // case.ranks_per_node else 1) for node in range(case.nodes)
        ]
        gpus = {("gpu", node): f"slow={speed:.4f}" for node, speed in enumerate(speeds)}
        setup = Setup(setup.options, setup.faults | gpus)
        program = [WITH_GPUS, case.ranks_per_node, PROGRAM, "run"]
    with planted(case, setup, data) as (cluster, job_words, folder, tighten):
        words = [
            *words_for(job_words[job_words.index("--data") + 1]),
            "--time",
            time,
            "--output",
            folder / "run.h5",
        ]
        (folder / "rate.ready").touch()
        with start(cluster.mpirun(*program, *words, ranks_per_node=case.ranks_per_node)) as job:
            tighten(job)
            done = finish(job, 120)
        # A run that fails is a miss, and is not tried again.
        output.write_bytes((folder / "run.h5").read_bytes() if done.returncode == 0 else done.stderr.encode())


def limit_of(result):
    return result["verdict"]["limiter"], result["verdict"]["hosts"]


@dataclass
class Score:
    same: bool = False
    false_health: bool = False
    error: float = math.inf


def score_of(way, case, seed, options, file_bytes):
    """Runs what is missing; None if that is not wanted."""
    stem, data = options.folder / str(seed), options.folder / "data"
    watched, own, output = stem.with_suffix(".h5"), stem.with_suffix(".json"), stem.with_suffix(f".{way}.h5")
    if options.stored and not output.exists():
        return None
    if not own.exists():
        train(case, case.setup, data, own, watched)
    truth = case.limiter, case.culprits
    if way == "elsewhere":
        case, own = elsewhere(case, seed, file_bytes), stem.with_suffix(".there.json")
        if not own.exists():
            train(case, case.setup, data, own, stem.with_suffix(".there.h5"))
        truth = limit_of(summary("report", stem.with_suffix(".there.h5")))

    def words_for(path):
        return (
            typed_options(case, path, rate_in(own)) if way == "typed" else ["--from", watched, "--data", path]
        )

    if not output.exists():
        predict(case, data, words_for, output, options.time)
    score, said = Score(), "nothing"
    if output.read_bytes().startswith(b"\x89HDF"):
        result = summary("report", output)
        rate = result["samples_per_s"]["end_to_end"] or math.inf
        score = Score(limit_of(result) == truth, limit_of(result) == HEALTHY != truth)
        if rate_in(own) > 0:
            score.error = abs(rate / rate_in(own) - 1)
        said = f"{limit_of(result)} for {truth}, {rate:.1f} samples/s ({rate / rate_in(own) - 1:+.1%})"
    print(f"{seed} {way} {case.kind}, {case.nodes} nodes: {said}", file=sys.stderr)
    return score


def table_row(name, scores):
    errors = sorted(score.error for score in scores)
    cells = [name.replace("_", " "), len(scores), sum(score.same for score in scores)]
    cells += [sum(score.false_health for score in scores), f"{statistics.median(errors):.1%}"]
    cells += [f"{errors[math.ceil(0.9 * len(errors)) - 1]:.1%}"]
    return "| " + " | ".join(map(str, cells)).replace("inf%", "none") + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=124)
    parser.add_argument("--ways", nargs="*", choices=WAYS, default=WAYS)
    parser.add_argument("--kinds", nargs="*", help="only those whose names begin so")
    parser.add_argument("--time", default="15s", help="for each run")
    parser.add_argument("--stored", action="store_true", help="score what is there, and run nothing")
    options = parser.parse_args()
    file_bytes = write_data(options.folder / "data")
    for way in options.ways:
        by_kind = defaultdict(list)
        for seed in range(options.first_seed, options.first_seed + options.count):
            case = scenario(seed, file_bytes)
            if options.kinds and not case.kind.startswith(tuple(options.kinds)):
                continue
            if score := score_of(way, case, seed, options, file_bytes):
                by_kind[case.kind].append(score)
        print(f"\n{way}\n| " + " | ".join(COLUMNS) + " |\n" + "|---" * len(COLUMNS) + "|")
        for kind, scores in by_kind.items():
            print(table_row(kind, scores))
        if by_kind:
            print(table_row("**all**", [score for scores in by_kind.values() for score in scores]))


if __name__ == "__main__":
    main()
