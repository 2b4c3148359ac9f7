"""Reads results files with plain h5py, as a user's script would."""

import re

import h5py
import pandas as pd
from program import ROOT


def tables(path):
    """Every table of the file by its path. Fails unless each is as docs/reference/results.md promises."""
    found = {}

    def visit(name, group):
        if not isinstance(group, h5py.Group) or not any(
            isinstance(item, h5py.Dataset) for item in group.values()
        ):
            return
        for column in group.values():
            assert column.ndim == 1
            assert "units" in column.attrs
            assert column.attrs["description"]
            assert (
                column.dtype in ("int64", "float64")
                or h5py.check_string_dtype(column.dtype).encoding == "utf-8"
            )
        found[name] = pd.DataFrame(
            {key: c.asstr()[:] if c.dtype == object else c[:] for key, c in group.items()}
        )

    with h5py.File(path) as file:
        file.visititems(visit)
    return found


def attributes(path, group="/"):
    with h5py.File(path) as file:
        return dict(file[group].attrs)


def probe_status(path, probe):
    """None until the file has the probe."""
    try:
        return attributes(path, f"probes/{probe}")["status"]
    except (FileNotFoundError, KeyError):
        return None


def documented_tables(command):
    """What docs/reference/columns.md gives for the command: a pattern for each path, with its columns."""
    page = (ROOT / "docs/reference/columns.md").read_text()
    for paths, rows in re.findall(r"((?:^- `.*\n)+)\n((?:^\|.*\n)+)", page, re.MULTILINE):
        for path in re.findall(rf"^- `/(\S+)`:.* `{command}`", paths, re.MULTILINE):
            pattern = path.translate(str.maketrans({"{": "(", ",": "|", "}": ")", "*": "[^/]*"}))
            yield pattern, set(re.findall(r"^\| `(\w+)`", rows, re.MULTILINE))


def undocumented(path):
    """The file's columns, as TABLE/COLUMN, that docs/reference/columns.md lacks for its command."""
    known = list(documented_tables(attributes(path)["command"]))
    return {
        f"{name}/{column}"
        for name, table in tables(path).items()
        for column in table
        if not any(column in columns and re.fullmatch(pattern, name) for pattern, columns in known)
    }


def probe_statuses(path):
    with h5py.File(path) as file:
        return {name: probe.attrs["status"] for name, probe in file.get("probes", {}).items()}
