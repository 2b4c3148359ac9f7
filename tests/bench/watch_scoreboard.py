#!/usr/bin/python3
"""How often `stallmap watch` names the fault planted in a real PyTorch job, and how well it predicts the fix.

It needs root. Recordings are kept in FOLDER, and a run that is there is not repeated. They are judged afresh
each time. The truth of a prediction is the rate that the job itself reports, unwatched, with the fix applied.
"""

import argparse
import json
import math
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

import parallel_scenarios
import traceml_peer
from cluster import faults
from cluster.nodes import Cluster
from cluster.storage import Storage
from object_store import ObjectStore
from program import PROGRAM, finish, start, summary, wait_for
from pytorch import PYTHON, use_own_links
from watch_scenarios import Builder, DelayBuilder, StoreBuilder, scenario, write_data, write_parquet

COLUMNS = ["Scenario", "Runs", "Right", "Innocent host named", "Rate's error, median"]
COLUMNS += ["What-if error, median", "90th percentile", "Truth in range", "TraceML right"]


@contextmanager
def planted(case, setup, data):
    """Gives the cluster, the job's words, a folder, and what to call once the job has been started."""
    with Cluster(case.nodes) as cluster, tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, storage = Path(name), Storage(cluster, data)
        use_own_links(cluster)
        place = storage.path
        if setup.front_of(0):
            store = stack.enter_context(ObjectStore())
            for path in data.rglob("*.jpg"):
                store.put(f"photos/{path.name}", path.read_bytes())
            place = "s3://data/photos"
            for node in range(case.nodes):
                front = store.front(*setup.front_of(node), inside=partial(cluster.on_node, node))
                for variable in (
                    store.environment() | {"AWS_ENDPOINT_URL": stack.enter_context(front)}
                ).items():
                    cluster.set_environment(node, "export {}={}".format(*variable))
        quotas = [fault for fault in setup.planted() if fault.startswith("cpu=")]
        for fault in setup.planted():
            faults.plant(cluster, storage, f"cpu=2@{fault.partition('@')[2]}" if fault in quotas else fault)

        def tighten(job):
            # Importing PyTorch under a small quota would take a minute.
            wait_for(lambda: (folder / "rate.ready").exists() or job.poll() is not None, 120)
            for fault in quotas:
                faults.plant(cluster, storage, fault)

        words = [*setup.words(), "--data", place, "--result", folder / "rate"]
        yield cluster, words, folder, tighten


def train(case, setup, data, rate_file, recording=None):
    """A job that fails leaves its error in place of its rate, and is not tried again."""
    with planted(case, setup, data) as (cluster, words, folder, tighten):
        watch = [PROGRAM, "watch", "--output", folder / "watched.h5", "--"] if recording else []
        line = [*watch, PYTHON, case.job, *words, "--meet", folder / "meet"]
        with start(cluster.mpirun(*line, ranks_per_node=case.ranks_per_node)) as job:
            tighten(job)
            done = finish(job, 300)
        if (folder / "watched.h5").exists():
            shutil.copy(folder / "watched.h5", recording)
        rate_file.write_text(
            (folder / "rate").read_text() if done.returncode == 0 else json.dumps({"error": done.stderr})
        )


def rate_in(file):
    return json.loads(file.read_text()).get("samples_per_s", math.nan) if file.exists() else math.nan


def prediction(case, result):
    rows = [row for row in result["remedies"] if row["setting"] == case.remedy] if case.remedy else []
    rows += [row for row in result["what_if"] if row["resource"] == case.limiter and not case.remedy]
    return rows[0] if rows and rows[0]["samples_per_s"] else None


@dataclass
class Score:
    right: bool = False
    innocent_named: bool = False  # by the verdict or by any finding
    rate_error: float = math.inf
    error: float = math.inf  # of the what-if; infinite if there is none
    inside: bool = False
    peer_right: bool | None = None


def judge(case, result, own_rate, fixed_rate):
    verdict = result["verdict"]
    named = {host for entry in (verdict, *verdict["also"], *result["findings"]) for host in entry["hosts"]}
    score = Score(
        (verdict["limiter"], verdict["hosts"]) == (case.limiter, case.culprits),
        bool(named - {*case.culprits, *case.others}),
    )
    if own_rate > 0 and result["samples_per_s"]["end_to_end"]:
        score.rate_error = abs(result["samples_per_s"]["end_to_end"] / own_rate - 1)
    if (row := prediction(case, result)) and fixed_rate > 0:
        score.error = abs(row["samples_per_s"] / fixed_rate - 1)
        score.inside = row["low"] <= fixed_rate <= row["high"]
    return score


def score_of(case, stem, data, options):
    """Runs what is missing; None if that is not wanted."""
    recording, own = stem.with_suffix(".h5"), stem.with_suffix(".json")
    if not own.exists():
        if options.stored:
            return None
        train(case, case.setup, data, own, recording)
    score, said = Score(), "nothing"
    if recording.exists():
        result = summary("report", recording)
        row = None if case.kind.startswith("healthy") else prediction(case, result)
        value = row and row.get("value") if case.remedy == "num_workers" else None
        fixed = stem.with_suffix(f".fixed{value or ''}.json")
        if row and not fixed.exists() and not options.stored:
            train(case, case.fixed(value), data, fixed)
        score = judge(case, result, rate_in(own), rate_in(fixed))
        said = f"{result['verdict']['limiter']} {result['verdict']['hosts']}"
        said += f", {rate_in(own):.1f} to {row['samples_per_s']:.1f} for {rate_in(fixed):.1f}" if row else ""
    peer = stem.with_suffix(".traceml.json")
    if options.traceml and not peer.exists() and not options.stored:
        with planted(case, case.setup, data) as ready:
            traceml_peer.run(options.traceml, case, *ready, peer)
    if peer.exists():
        score.peer_right = traceml_peer.is_right(case, json.loads(peer.read_text()))
    print(f"{stem.name} {case.kind}, {case.nodes} nodes: said {said}: {score}", file=sys.stderr)
    return score


def table_row(name, scores):
    def each(what):
        return [getattr(score, what) for score in scores if getattr(score, what) is not None]

    errors, peer = sorted(each("error")), each("peer_right")
    what_if = [
        f"{share:.1%}" for share in (statistics.median(errors), errors[math.ceil(0.9 * len(errors)) - 1])
    ]
    cells = [name.replace("_", " "), len(scores), sum(each("right")), sum(each("innocent_named"))]
    cells += [f"{statistics.median(each('rate_error')):.1%}"]
    cells += [""] * 3 if "healthy" in name else [*what_if, sum(each("inside"))]
    cells += [f"{sum(peer)} of {len(peer)}" if peer else ""]
    return "| " + " | ".join(map(str, cells)).replace("inf%", "none") + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=124)
    parser.add_argument("--kinds", nargs="*", help="only those whose names begin so")
    parser.add_argument("--parallel", action="store_true", help="pipelines, tensor groups and experts")
    parser.add_argument("--delays", action="store_true", help="network latency, by netem")
    parser.add_argument("--stores", action="store_true", help="Parquet files, and an object store")
    parser.add_argument("--traceml", type=Path, help="its program, to run it on the same faults")
    parser.add_argument("--stored", action="store_true", help="score what is there, and run nothing")
    options = parser.parse_args()
    folder = options.folder.resolve()
    file_bytes = write_data(folder / "data")
    if options.stores:
        write_parquet(folder / "data")
    family = StoreBuilder if options.stores else DelayBuilder if options.delays else Builder
    by_kind = defaultdict(list)
    for seed in range(options.first_seed, options.first_seed + options.count):
        if options.parallel:
            case = parallel_scenarios.scenario(seed, file_bytes)
        else:
            case = scenario(seed, file_bytes, family)
        if options.kinds and not case.kind.startswith(tuple(options.kinds)):
            continue
        if score := score_of(case, folder / str(seed), folder / "data", options):
            by_kind[case.kind].append(score)

    print("| " + " | ".join(COLUMNS) + " |\n" + "|---" * len(COLUMNS) + "|")
    for name, healthy in (("**all with a fault**", False), ("**all healthy**", True)):
        kinds = {kind: scores for kind, scores in by_kind.items() if kind.startswith("healthy") == healthy}
        for kind, scores in kinds.items():
            print(table_row(kind, scores))
        if kinds:
            print(table_row(name, [score for scores in kinds.values() for score in scores]))


if __name__ == "__main__":
    main()
