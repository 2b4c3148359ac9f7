"""tidy.py CLANG_TIDY BUILD JOBS: runs clang-tidy on the C++ files that standard input names.

Most of its time goes to the standard headers. So the sources that the build compiles together are checked
together, pasted into one file. Were they included instead, the checks that look at the main file only would
see nothing: misc-unused-using-decls and readability-redundant-preprocessor are two. The price is that
a using-declaration counts as used if a later source of the batch uses the same name.
"""

import bisect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path.cwd().resolve()
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# Built only where their toolkit was found.
OPTIONAL = re.compile(r"(^|/)(cuda|nccl|uring|pmix|simulated)/")


@dataclass(frozen=True)
class Unit:
    """One run of the compiler."""

    sources: tuple[Path, ...]
    flags: tuple[str, ...]
    folder: str


def flags_for_clang(command: str) -> tuple[str, ...]:
    """clang knows neither GCC's precompiled header nor all its warnings."""
    command = re.sub(r" -include \S*cmake_pch\.hxx| -Xclang \S+| --param\S+| -o \S+| -c \S+", "", command)
    words = shlex.split(command)
    first = next(at for at, word in enumerate(words) if word.startswith("-"))
    return (*words[first:], "-Werror", "-Wno-unknown-warning-option")


def units_of(build: Path) -> dict[Path, Unit]:
    """By source."""
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        names = INCLUDE.findall(file.read_text()) if file.parent.name == "Unity" else [str(file)]
        sources = tuple(Path(name).resolve() for name in names if name.endswith(".cpp"))
        unit = Unit(sources, flags_for_clang(entry["command"]), entry["directory"])
        units = dict.fromkeys(sources, unit) | units
    return units


def includes(file: Path, flags: tuple[str, ...]) -> set[Path]:
    """Directly or not."""
    folders = tuple(Path(flag[2:]) for flag in flags if flag.startswith("-I"))
    found: set[Path] = set()
    left = [file]
    while left:
        new = direct_includes(left.pop(), folders) - found
        found |= new
        left += new
    return found


@cache
def direct_includes(file: Path, folders: tuple[Path, ...]) -> set[Path]:
    places = (folder / name for name in INCLUDE.findall(file.read_text()) for folder in (file.parent, *folders))
    return {place.resolve() for place in places if place.is_file()}


def choose(files: list[Path], units: dict[Path, Unit]) -> tuple[list[Unit], list[Path]]:
    """What to check so that all the files are seen, and the files that cannot be."""
    units, unseen = dict(units), []
    for file in (file for file in files if file.suffix == ".cpp" and file not in units):
        if OPTIONAL.search(str(file.relative_to(ROOT))):
            unseen.append(file)
        else:
            near = units[max(units, key=lambda other: len(os.path.commonpath([other, file])))]
            units[file] = Unit((file,), near.flags, near.folder)
    chosen = {file for file in files if file in units}
    seen_by = {source: includes(source, unit.flags) for source, unit in units.items()}
    for header in (file for file in files if file.suffix != ".cpp"):
        users = sorted(source for source in units if header in seen_by[source])
        if not users:
            unseen.append(header)
        elif chosen.isdisjoint(users):
            chosen.add(min(users, key=lambda source: source.stem != header.stem))
    parts = {
        Unit(tuple(source for source in unit.sources if source in chosen), unit.flags, unit.folder)
        for unit in map(units.__getitem__, chosen)
    }
    return sorted(parts, key=lambda unit: -sum(source.stat().st_size for source in unit.sources)), unseen


def check(clang_tidy: str, unit: Unit) -> bool:
    texts = [source.read_text().removesuffix("\n") + "\n" for source in unit.sources]
    starts = [sum(text.count("\n") for text in texts[:at]) for at in range(len(texts))]

    def true_place(place: re.Match[str]) -> str:
        at = bisect.bisect_left(starts, int(place[1])) - 1
        return f"{unit.sources[at]}:{int(place[1]) - starts[at]}"

    with tempfile.TemporaryDirectory() as folder:
        pasted = Path(folder, unit.sources[0].relative_to(ROOT))
        pasted.parent.mkdir(parents=True)
        pasted.write_text("".join(texts))
        for parent in unit.sources[0].relative_to(ROOT).parents:
            if (parent / ".clang-tidy").exists():
                shutil.copy(parent / ".clang-tidy", folder / parent)
        beside = sorted({f"-iquote{source.parent}" for source in unit.sources})
        line = [clang_tidy, "--quiet", str(pasted), "--", *unit.flags, *beside]
        done = subprocess.run(line, cwd=unit.folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(re.sub(re.escape(str(pasted)) + r":(\d+)", true_place, done.stdout or done.stderr), flush=True)
    return done.returncode == 0


def main(clang_tidy: str, build: str, jobs: str) -> int:
    files = sorted({Path(line).resolve() for line in sys.stdin.read().splitlines()})
    units, unseen = choose(files, units_of(Path(build)))
    print(f"{len(files)} files, through {len(units)} batches", flush=True)
    for file in unseen:
        print(f"not checked, since no C++ source of this build holds it: {file.relative_to(ROOT)}", flush=True)
    with ThreadPoolExecutor(int(jobs)) as pool:
        passed = list(pool.map(lambda unit: check(clang_tidy, unit), units))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
