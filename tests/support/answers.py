"""What the offline commands say about the files in tests/released, apart from the wording."""

import json
import math
import re

from program import ROOT, stallmap

FOLDER = ROOT / "tests/released"
LEFT_OUT = {"text", "next_step", "reason", "arithmetic", "assumptions", "tool_version"}
# These commands stamp their own summary, where `report` repeats the file's stamps.
STAMPS = {"started", "elapsed_seconds"}


def without(value, keys):
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    return [without(item, keys) for item in value] if isinstance(value, list) else value


def metrics(text):
    found = {}
    for name, labels, value in re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.MULTILINE):
        sample = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))
        found.setdefault(name, []).append(sample | {"=": float(value)})
    return found


def answer(line):
    """For a command line without the program's name, run in tests/released."""
    words = line.split()
    exports = "--prometheus" in words
    done = stallmap(*words, *([] if exports else ["--json", "-"]), cwd=FOLDER)
    assert done.stdout, done.stderr
    given = metrics(done.stdout) if exports else json.loads(done.stdout)
    for lead in (given, given.get("verdict") or {}):
        lead.pop("detail", None)
    # A drain reason begins with the kind of finding, and the rest of it is wording.
    for action in given.get("actions", []):
        action["command"] = re.sub(r"(Reason='stallmap: \w+).*'", r"\1'", action["command"])
    return {"exit": done.returncode} | without(given, LEFT_OUT if words[0] == "report" else LEFT_OUT | STAMPS)


def differences(recorded, found, path=""):
    """Where `found` departs from `recorded`. It may have more keys, and its findings may be in any order."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        gone = [f"{path}.{key} is gone" for key in recorded if key not in found]
        kept = [key for key in recorded if key in found]
        return gone + [line for key in kept for line in differences(recorded[key], found[key], f"{path}.{key}")]
    if isinstance(recorded, list) and isinstance(found, list):
        if path == ".findings" or path.startswith(".stallmap_"):
            return differences_in_any_order(recorded, found, path)
        if len(recorded) != len(found):
            return [f"{path} had {len(recorded)} rows, and has {len(found)}"]
        pairs = enumerate(zip(recorded, found, strict=True))
        return [line for row, pair in pairs for line in differences(*pair, f"{path}[{row}]")]
    if {type(recorded), type(found)} <= {int, float}:
        same = math.isclose(recorded, found, rel_tol=1e-6, abs_tol=1e-12)
    else:
        same = type(recorded) is type(found) and recorded == found
    return [] if same else [f"{path} was {recorded!r}, and is {found!r}"]


def differences_in_any_order(recorded, found, path):
    left, lines = list(found), []
    for row in recorded:
        match = next((at for at, other in enumerate(left) if not differences(row, other)), None)
        if match is None:
            lines.append(f"{path} lost {row}")
        else:
            del left[match]
    return lines + [f"{path} gained {row}" for row in left]


def recorded_answers():
    """By command line."""
    files = sorted((FOLDER / "answers").glob("*.json"))
    return {line: given for path in files for line, given in json.loads(path.read_text()).items()}
