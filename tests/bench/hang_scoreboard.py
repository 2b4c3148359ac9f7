#!/usr/bin/python3
"""How often `stallmap watch` names the rank and the kind of a hang in a real PyTorch job, and spares a pause.

It needs root. Runs are kept in FOLDER, and one that is there is not repeated.
"""

import argparse
import json
import shutil
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from planted_hangs import ALARM, HANGS, PAUSES, Job, said_of, seeded
from program import wait_for
from pytorch import PYTHON


def score_of(case, folder):
    with Job(case, folder, PYTHON) as job:
        if case.kind in PAUSES:
            wait_for(job.has_ended, 180)
            return {"right": ALARM not in job.said() and not any(rank.returncode for rank in job.ranks)}
        if not (result := job.answer()):
            return {"right": False}
        seconds = time.time() - (folder / "due").stat().st_mtime
    said, truth, function = said_of(result), case.truth(), HANGS[case.kind][2]
    score = {"right": said == truth, "said": said, "seconds": seconds}
    score["innocent"] = bool(set(said[1]) - set(truth[1]) or set(said[2]) - set(truth[2]))
    return score | (
        {"stack": any(f"in {function}" in row["stack"] for row in result["hang"])} if function else {}
    )


def table_row(name, scores):
    def each(key):
        return [score[key] for score in scores if key in score]

    cells = [name.replace("_", " "), len(scores), sum(each("right")), sum(each("innocent"))]
    cells += [f"{sum(each('stack'))} of {len(each('stack'))}" if each("stack") else ""]
    cells += [f"{statistics.median(each('seconds')):.1f} s" if each("seconds") else ""]
    return "| " + " | ".join(map(str, cells)) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--hangs", type=int, default=4 * len(HANGS))
    parser.add_argument("--pauses", type=int, default=2 * len(PAUSES))
    options = parser.parse_args()
    rows = []
    for name, kinds, count in (("hangs", HANGS, options.hangs), ("pauses", PAUSES, options.pauses)):
        by_kind = defaultdict(list)
        for seed in range(options.first_seed, options.first_seed + count):
            case, folder = seeded(seed, kinds), options.folder.resolve() / f"{name}-{seed}"
            if not (stored := folder / "score.json").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                stored.write_text(json.dumps(score_of(case, folder)))
            by_kind[case.kind].append(json.loads(stored.read_text()))
            print(seed, case, stored.read_text(), file=sys.stderr)
        rows += [table_row(kind, scores) for kind, scores in by_kind.items()]
        rows += [table_row(f"**all {name}**", [score for scores in by_kind.values() for score in scores])]
    print("| Planted | Runs | Right | Innocent named | Stack shows the place | Told after, median |")
    print("|---" * 6 + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
