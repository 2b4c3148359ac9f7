"""Prints the line coverage of the product's GPU code from a build folder's gcov data."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = 0.9


def is_gpu_code(path):
    parts = path.relative_to(ROOT).parts if path.is_relative_to(ROOT) else ("",)
    return parts[0] in ("src", "collectives", "io") and bool({"cuda", "nccl"} & set(parts))


def lines_run(build):
    """For each file, whether each line ran in any object. Objects that never ran count too."""
    files = defaultdict(lambda: defaultdict(bool))
    for notes in build.rglob("*.gcno"):
        done = subprocess.run(["gcov", "--json-format", "--stdout", notes], capture_output=True, check=True)
        for file in json.loads(done.stdout)["files"]:
            path = (build / file["file"]).resolve()
            for line in file["lines"] if is_gpu_code(path) else ():
                files[path][line["line_number"]] |= line["count"] != 0
    return files


def main():
    files = lines_run(Path(sys.argv[1]))
    for path, lines in sorted(files.items()):
        missed = " ".join(str(number) for number, ran in sorted(lines.items()) if not ran)
        print(f"{path.relative_to(ROOT)!s:45} {sum(lines.values()):4} of {len(lines):4}  {missed}".rstrip())
    every = [ran for lines in files.values() for ran in lines.values()]
    if not every:
        sys.exit("the build has no coverage data")
    print(f"{sum(every)} of {len(every)} lines ran: {sum(every) / len(every):.1%}")
    return 0 if sum(every) >= TARGET * len(every) else 1


if __name__ == "__main__":
    sys.exit(main())
