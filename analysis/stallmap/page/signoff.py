"""The tables of what passed, what failed and what changed."""

from __future__ import annotations

import pandas as pd

from stallmap.page import hosts
from stallmap.page.parts import MOST_TABLE_ROWS, Section, Table, number, table_of
from stallmap.results import Results

SEVERITIES = {"fail": 0, "warn": 1}


def parts(run: Results) -> Section | None:
    coverage = table_of(run, "diagnosis/coverage")
    if coverage.empty:
        return None
    each = table_of(run, "diagnosis/parts")
    rows = []
    for row in coverage.to_dict("records"):
        own = each[(each["part"] == row["part"]) & (each["status"] != "pass")]
        notes = []
        for (status, reason), alike in own.groupby(["status", "reason"]):
            names = [f"{host} {device}".strip() for host, device in zip(alike["host"], alike["device"])]
            is_all = status == "not_tested" and len(alike) == row["passed"] + row["failed"] + row["not_tested"]
            notes.append(reason if is_all or not any(names) else f"{hosts.listed(names)}: {reason}")
        word = "pass" if not row["not_tested"] else "partly tested" if row["passed"] else "not tested"
        counts = [str(row[name] or "") for name in ("passed", "failed", "not_tested")]
        rows.append([row["part"], "fail" if row["failed"] else word, *counts, "; ".join(notes[:8])])
    totals = table_of(run, "diagnosis/signoff").iloc[0]
    caption = "What was not tested has not passed."
    if pd.notna(totals["pair_coverage"]):
        caption += f" Of the pairs of nodes, {totals['pair_coverage']:.1%} were timed."
    if pd.notna(totals["reach_coverage"]):
        caption += f" {totals['reach_coverage']:.0%} were checked for reachability."
    headings = ["Part", "Result", "Passed", "Failed", "Not tested", "Which, and why"]
    return Section("Sign-off", caption, tables=[Table(headings, rows, marked=1)])


def changes(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/changes")
    if table.empty:
        return None
    table = table.assign(change=table["new_value"] / table["old_value"] - 1).sort_values("change")
    rows = [
        [
            *(row[key] for key in ("host", "device", "name")),
            number(row["old_value"]),
            number(row["new_value"]),
            f"{row['change']:+.0%}",
            f"{row['band']:.0%}",
        ]
        for row in table.iloc[:MOST_TABLE_ROWS].to_dict("records")
    ]
    headings = ["Host", "Device", "Rate", "Before", "Now", "Change", "Noise band"]
    folded = "The rates, with those that fell most first"
    return Section("Against the baseline", tables=[Table(headings, rows, None, folded, len(table) - len(rows))])


def findings(run: Results) -> Section | None:
    if run.findings.empty:
        return None
    ordered = sorted(run.findings.to_dict("records"), key=lambda row: SEVERITIES.get(row["severity"], 2))
    rows = [[row["severity"], hosts.listed(hosts.split([row["hosts"]])), row["text"]] for row in ordered]
    headings = ["Severity", "Hosts", "Finding"]
    if any(row["pci_address"] for row in ordered):
        headings.insert(2, "PCI address")
        for cells, row in zip(rows, ordered):
            cells.insert(2, hosts.listed(hosts.split([row["pci_address"]])))
    return Section("Findings", tables=[Table(headings, rows, marked=0)])
