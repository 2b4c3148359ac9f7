"""Records what the built program gives, for test_interface.py and test_released_files.py.

record.py outline NAME...      of `help`, `dry_runs` or jobs in recordings.py, from several runs of each
record.py file JOB NAME.h5     a results file. Put the build in a folder whose name may be published
record.py answer COMMAND_LINE...   such as "report NAME.h5"; it replaces an answer that a fix has corrected
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

import outline
from answers import FOLDER, answer
from recordings import record

REPEATS = 3
# Whether these are run depends on what the machine measured, and on the time that was left.
TRIALS = re.compile(
    r"hdf5 /probes/(links|fetch_network|deeper_prefetch|overlapped"
    r"|more_readers|more_prep_threads|one_prep_thread)\b"
)


def outline_of(name):
    if name in ("help", "dry_runs"):
        return outline.of_all_help() if name == "help" else outline.of_dry_runs()
    with tempfile.TemporaryDirectory() as folder:
        runs = [outline.of_recording(record(Path(folder, str(run)), name)) for run in range(REPEATS)]
    return {line for line in set.intersection(*runs) if not TRIALS.match(line)}


def laid_out(value, depth=0):
    """JSON with a line for each row."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if depth > 2 or not any(isinstance(item, dict | list) for item in inner):
        return json.dumps(value)
    if isinstance(value, list):
        lines, ends = [laid_out(item, depth + 1) for item in value], "[]"
    else:
        lines, ends = [f"{json.dumps(key)}: {laid_out(item, depth + 1)}" for key, item in value.items()], "{}"
    return ends[0] + ",".join("\n" + " " * (depth + 1) + line for line in lines) + "\n" + " " * depth + ends[1]


def record_answer(line):
    """It joins the other answers about the last file that the line names."""
    subject = [word for word in line.split() if (FOLDER / word).is_file()][-1]
    path = FOLDER / "answers" / f"{Path(subject).stem}.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(laid_out(known | {line: answer(line)}) + "\n")


def main():
    match sys.argv[1:]:
        case ["outline", *names]:
            for name in names:
                (FOLDER / f"outlines/{name}.txt").write_text("\n".join(sorted(outline_of(name))) + "\n")
        case ["file", job, name] if not (FOLDER / name).exists():
            with tempfile.TemporaryDirectory() as folder:
                shutil.copy(record(Path(folder), job), FOLDER / name)
        case ["answer", *lines]:
            for line in lines:
                record_answer(line)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
