"""Several runs: before and after for two, and trends for more."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from stallmap.history import started
from stallmap.page.lead import lead_of, marks_of
from stallmap.page.migration import headlines
from stallmap.page.parts import (
    BLUE,
    CALM,
    Section,
    Table,
    add_line,
    as_text,
    chart,
    column_ticks,
    counted,
    log_axis,
    number,
    prefixed,
    quantity,
    size,
    table_of,
    ticks,
)
from stallmap.results import Results

# They differ between any two runs, and say nothing of whether those compare.
INCIDENTAL = {
    "seed",
    "parts_folder",
    "results_file",
    "signature",
    "memory_bytes_per_rank",
    "baseline",
    "file",
    "timeout_seconds",
    "sample_bytes",
    "workload_written",
    "watched_samples_per_s",
}
# Of a real job these were measured, and not set.
MEASURED = {"step_seconds", "sample_cpu_seconds", "tensor_bytes"}


def needs(path: str) -> bool:
    """The tables that are read from every run."""
    return path in ("nodes", "ranks") or (path.startswith("diagnosis/") and path != "diagnosis/pairs")


def labels(runs: Sequence[Results]) -> list[str]:
    if len(runs) == 2 and runs[0].command == runs[1].command:
        return ["Before", "After"]
    return [f"The latest {run.command}" for run in runs]


def _figures_of(runs: Sequence[Results]) -> pd.DataFrame:
    """The runs' headline figures. A sweep stands for its largest size that all the sweeps have."""
    figures = pd.concat([headlines(run).assign(run=at) for at, run in enumerate(runs)], ignore_index=True)
    # The stored name of a stage begins with its letter.
    figures["name"] = figures["name"].str.replace(r"^[FPGN]  ", "", regex=True)
    sweeps = figures[figures["bytes"] > 0]
    if sweeps.empty:
        return figures
    shared = set.intersection(*(set(own["bytes"]) for _, own in sweeps.groupby("run")))
    chosen = max(shared) if shared else figures.groupby(["run", "subject"])["bytes"].transform("max")
    figures.loc[sweeps.index, "name"] = sweeps["bytes"].map(size)
    return figures[(figures["bytes"] == 0) | (figures["bytes"] == chosen)]


def sections(runs: Sequence[Results]) -> list[Section]:
    if len(runs) < 2:
        return []
    figures = _figures_of(runs)
    charts = _before_and_after(runs, figures) if len(runs) == 2 else _trends(runs, figures)
    return [section for section in (charts, _differences(runs), _list(runs)) if section]


def _before_and_after(runs: Sequence[Results], figures: pd.DataFrame) -> Section:
    before, after = (figures[figures["run"] == at] for at in (0, 1))
    both = before.merge(after, on=["subject", "name", "units"], suffixes=("_before", "_after"))
    both = both[both["value_before"] > 0].sort_values(
        "subject", key=lambda names: names != "The job", kind="stable"
    )
    if both.empty:
        return Section("Before and after", "The two runs measured nothing in common.")
    ratios = both["value_after"] / both["value_before"]
    texts = [
        f"{quantity(row['value_before'], row['units'])} → {quantity(row['value_after'], row['units'])} "
        + f"({ratio - 1:+.0%})".replace("-0%", "+0%")
        for row, ratio in zip(both.to_dict("records"), ratios)
    ]
    figure = chart("after, as a multiple of before", "", 80 + 30 * len(both))
    shown = ratios.clip(upper=3)
    figure.add_bar(
        x=list(shown),
        orientation="h",
        marker_color=[BLUE if subject == "The job" else CALM for subject in both["subject"]],
        text=[as_text(text) for text in texts],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{text}<extra></extra>",
    )
    figure.add_vline(1, line={"dash": "dot", "width": 1}, layer="below")
    names = [f"{subject}: {name}" for subject, name in zip(both["subject"], both["name"])]
    figure.update_yaxes(autorange="reversed", **ticks(names, [False] * len(names), len(names)))
    figure.update_layout(xaxis={"range": [0, 2 * max(shown.max(), 1)], "tickprefix": "x "}, margin_t=6)
    caption = f"From {runs[0].path.name} to {runs[1].path.name}. stallmap compare judges the falls."
    return Section("Before and after", caption, [figure])


def _trends(runs: Sequence[Results], figures: pd.DataFrame) -> Section:
    about = pd.DataFrame(
        {
            "started": [started(run) for run in runs],
            "nodes": [len(table_of(run, "nodes")) for run in runs],
            "marks": [", ".join(word.lower() for word, _ in marks_of(run)) for run in runs],
            "file": [run.path.name for run in runs],
            "imported": [run.command == "import" for run in runs],
        }
    )
    figures = figures.join(about, on="run").sort_values(
        "subject", key=lambda names: names != "The job", kind="stable"
    )
    charts = [_trend(subject, own) for subject, own in figures.groupby("subject", sort=False)]
    caption = "stallmap compare FOLDER NEW says whether a drift is beyond the noise."
    return Section("Trends", caption if charts else "No run has a figure.", charts)


def _trend(subject: str, figures: pd.DataFrame) -> go.Figure:
    # Runs that each have another size are a sweep, and their dates do not matter.
    is_sweep = figures["nodes"].nunique() == figures["run"].nunique() > 2
    divisor, units = prefixed(figures["value"].max(), figures["units"].iloc[0])
    # An imported log has only the date of its import.
    by_name = not is_sweep and figures["imported"].any()
    figure = chart("nodes" if is_sweep else "" if by_name else "UTC", units, 270, subject)
    # A line joins only like runs.
    keys = ["marks"] if is_sweep else ["marks", "nodes"]
    keys = ["name", *(key for key in keys if figures[key].nunique() > 1)]
    names = [
        ", ".join(counted(row[key], "node") if key == "nodes" else row[key] for key in keys if row[key])
        for row in figures.to_dict("records")
    ]
    for style, (name, own) in enumerate(figures.groupby(pd.Series(names, figures.index), sort=False)):
        own = own.sort_values("nodes" if is_sweep else "run")
        x = own["nodes"] if is_sweep else own["started"].dt.strftime("%Y-%m-%d %H:%M:%S")
        x = own["file"].map(as_text) if by_name else x
        add_line(
            figure, x, own["value"] / divisor, name, style, units, text=[as_text(file) for file in own["file"]]
        )
    wide = figures["value"].max() > 20 * figures["value"].min() > 0
    figure.update_layout(
        showlegend=True,
        legend={"orientation": "v", "x": 1.01, "yanchor": "top"},
        margin_r=220,
        height=max(270, 110 + 20 * len(figure.data)),
    )
    if by_name:
        files = list(figures.sort_values("run")["file"].unique())
        figure.update_xaxes(column_ticks(files, [False] * len(files)), type="category")
        figure.update_xaxes(categoryarray=[as_text(file) for file in files])
    elif not is_sweep and figures["started"].nunique() == 1:
        # Plotly would label the milliseconds around it.
        moment = figures["started"].max().strftime("%Y-%m-%d %H:%M:%S")
        figure.update_xaxes(type="category", categoryarray=[moment])
    figure.update_yaxes(log_axis(figures["value"]) if wide else {"rangemode": "tozero"})
    return figure.update_xaxes(tickvals=sorted(set(figures["nodes"]))) if is_sweep else figure


def change_of_rate(runs: Sequence[Results]) -> str:
    """Of a job, from the first of two runs to the second. Empty unless both have one."""
    figures = _figures_of(runs)
    rates = list(figures["value"][(figures["name"] == "achieved") & (figures["value"] > 0)])
    if len(rates) != 2:
        return ""
    change = f"{rates[1] / rates[0] - 1:+.0%}".replace("-0%", "+0%")
    return f"From {number(rates[0])} to {number(rates[1])} samples/s ({change})"


def _setting_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value) or "(none)"


def _differences(runs: Sequence[Results]) -> Section | None:
    rows = []
    for command in dict.fromkeys(run.command for run in runs):
        facts = [
            {"nodes": len(table_of(run, "nodes")), "ranks": len(table_of(run, "ranks")), **run.settings}
            for run in runs
            if run.command == command
        ]
        left_out = INCIDENTAL | MEASURED if command in ("watch", "import") else INCIDENTAL
        for name in dict.fromkeys(name for own in facts for name in own if name not in left_out):
            values = list(dict.fromkeys(_setting_text(own.get(name, "")) for own in facts))
            if len(values) > 1:
                rows.append([command, name, " → ".join(values[:6]) + (" …" if len(values) > 6 else "")])
    caption = "A change in the figures may come from these, and not from the cluster."
    return (
        Section(
            "The runs differ in their settings", caption, tables=[Table(["Command", "Setting", "Values"], rows)]
        )
        if rows
        else None
    )


def _list(runs: Sequence[Results]) -> Section:
    rows = []
    for run in runs[::-1]:
        lead = lead_of(run)
        marks = ", ".join(word.lower() for word, _ in marks_of(run))
        rows.append([str(run.metadata.get("started")), run.path.name, lead.word.lower(), lead.title, marks])
    return Section("The runs", tables=[Table(["Started", "File", "Result", "Answer", ""], rows, marked=2)])
