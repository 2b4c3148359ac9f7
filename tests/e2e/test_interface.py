"""Scripts depend on the flags, the JSON keys and the HDF5 tree. They may grow, but not change."""

import json
import shutil

import h5py
import outline
import pytest
from program import ROOT, stallmap
from recordings import JOBS, TIMED

FOLDER = ROOT / "tests/released/outlines"
SAME_OUTLINE = {"two_nodes": "run", "slow_disk": "run"}


def promised(name):
    lines = set((FOLDER / f"{name}.txt").read_text().splitlines())
    assert lines
    return lines


def test_every_command_keeps_its_options():
    assert outline.lost(promised("help"), outline.of_all_help()) == []


def test_every_dry_run_keeps_its_keys():
    assert outline.lost(promised("dry_runs"), outline.of_dry_runs()) == []


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.alone] * (name in TIMED)) for name in JOBS]
)
def test_a_job_keeps_its_keys_and_its_tree(recorded, name):
    assert outline.lost(promised(SAME_OUTLINE.get(name, name)), outline.of_recording(recorded(name))) == []


def test_a_changed_option_is_noticed():
    text = stallmap("collective", "--help").stdout
    changed = (
        text.replace("--minbytes", "--least").replace("-e [", "-E [").replace("--iters ] N", "--iters ]  ")
    )
    assert outline.lost(outline.of_help(text), outline.of_help(changed)) == [
        "letter -b: --minbytes",
        "letter -e: --maxbytes",
        "option --iters: N",
        "option --minbytes: SIZE",
    ]


def test_a_changed_file_is_noticed_and_an_added_column_is_not(recorded):
    with h5py.File(shutil.copy(recorded("io"), "r.h5"), "r+") as file:
        ranks = file["probes/read/ranks"]
        ranks.copy("bytes", "added")
        ranks.move("open_seconds", "opening")
        ranks["close_seconds"].attrs["units"] = "ms"
        ranks["rounded"] = ranks["transfer_seconds"][:].astype("int64")
        ranks["rounded"].attrs["units"] = ranks.pop("transfer_seconds").attrs["units"]
        ranks.move("rounded", "transfer_seconds")
        file.attrs["schema_version"] = "one"
    found = outline.of_hdf5("r.h5") | outline.of_json(
        json.loads(recorded("io").with_suffix(".json").read_text())
    )
    assert outline.lost(promised("io"), found) == [
        "hdf5 /@schema_version: int64",
        *(f"hdf5 /probes/read/ranks/{part}_seconds: float64 [s]" for part in ("close", "open", "transfer")),
    ]


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"added": 1, "rows": [{"bytes": 1, "added": 1}], "unknown": 2}, []),
        ({"rate": None, "rows": []}, []),
        ({"rate": "fast"}, ["json rate: number"]),
        ({"rows": [{"size": 1}]}, ["json rows[].bytes: number"]),
        ({"rows": [{"bytes": None}, {"bytes": True}]}, ["json rows[].bytes: number"]),
        ({"rows": {}}, ["json rows: list", "json rows[].bytes: number", "json rows[]: object"]),
        ({"rows": None}, []),
    ],
)
def test_a_changed_summary_is_noticed_and_an_added_key_is_not(change, lost):
    before = {"rate": 1.5, "rows": [{"bytes": 8}], "unknown": None}
    assert outline.lost(outline.of_json(before), outline.of_json(before | change)) == lost
