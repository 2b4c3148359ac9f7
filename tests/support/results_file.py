"""Reads results files with plain h5py, as a user's script would."""

import h5py
import pandas as pd
from program import ROOT


def tables(path):
    """Every table of the file by its path. Fails unless each is as docs/results-file.md promises."""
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


def undocumented(path, *pages):
    """The names of the file's columns that neither those pages of the manual nor results-file.md has."""
    manual = "".join((ROOT / "docs" / name).read_text() for name in (*pages, "results-file.md"))
    return {column for table in tables(path).values() for column in table if f"`{column}`" not in manual}


def probe_statuses(path):
    with h5py.File(path) as file:
        return {name: probe.attrs["status"] for name, probe in file.get("probes", {}).items()}
