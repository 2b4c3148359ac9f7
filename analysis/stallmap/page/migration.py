"""Tables that files of stallmap 0.1.0 lack, made from those that they have.

This is closed: the program lists the headline figures, and a new one is added there alone.
"""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from stallmap.page import gpus
from stallmap.page.parts import table_of
from stallmap.results import Results

COLUMNS = {"subject": object, "name": object, "bytes": "int64", "value": "float64", "units": object}
STAGES = {"fetch": "F  fetch", "prep": "P  prep", "gpu": "G  GPU", "network": "N  all-reduce"}
Headline = tuple[str, str, int, float, str]


def headlines(run: Results) -> pd.DataFrame:
    """The table diagnosis/headlines."""
    if "diagnosis/headlines" in run.tables:
        return table_of(run, "diagnosis/headlines")
    rows = [*_of_a_job(run), *_of_the_network(run), *_of_a_node(run)]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS).dropna()


def _spread(subject: str, values: pd.Series, units: str) -> Iterator[Headline]:
    yield subject, "median", 0, values.median(), units
    yield subject, "slowest", 0, values.min(), units


def _of_a_job(run: Results) -> Iterator[Headline]:
    for row in table_of(run, "diagnosis/rates").to_dict("records"):
        if row["stage"] == "end_to_end":
            yield "The job", "achieved", 0, row["samples_per_s"], "samples/s"
        elif row["stage"] in STAGES:
            name = STAGES[row["stage"]] + (", at least" if row["at_least"] else "")
            yield "Each stage alone", name, 0, row["samples_per_s"], "samples/s"
    if len(sweep := table_of(run, "diagnosis/sweep")):
        yield "Prep", "at its best", 0, sweep["samples_per_s"].max(), "samples/s"


def _of_the_network(run: Results) -> Iterator[Headline]:
    if len(links := table_of(run, "diagnosis/links")):
        for memory, own in links.groupby("memory"):
            yield from _spread(f"Links, from {memory or 'host'} memory", own["bytes_per_s"], "bytes/s")
    if len(rows := table_of(run, "diagnosis/rows")):
        tests = table_of(run, "diagnosis/tests")
        names = dict(zip(tests["cycle"], tests["collective"])) if "cycle" in tests else {}
        collective = rows["cycle"].map(names).fillna(run.settings.get("collective", ""))
        for (name, count), own in rows[rows["bytes"] > 0].groupby([collective, "bytes"]):
            yield f"{name}, bus bandwidth", "median", count, own["busbw_bytes_per_s"].median(), "bytes/s"


def _of_a_node(run: Results) -> Iterator[Headline]:
    if len(results := gpus.main_results(run)):
        for name, own in results.groupby("name", sort=False):
            yield from _spread(name, own["value"], own["units"].iloc[0])
    for test, subject in (("pairs", "GPU to GPU"), ("host", "Host and GPU")):
        if len(copies := gpus.plain_copies(run, test)):
            yield from _spread(subject, copies["bytes_per_s"][copies["memory"] != "pageable"], "bytes/s")
    for access in ("read", "write"):
        for rate in table_of(run, f"diagnosis/{access}").get("bytes_per_s", []):
            yield "Storage", access, 0, rate, "bytes/s"
    for row in table_of(run, "diagnosis/operations").to_dict("records"):
        if row["operation"].startswith("File"):
            yield "Metadata", row["operation"], 0, row["ops_per_s"], "operations/s"
