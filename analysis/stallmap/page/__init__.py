"""The HTML page. It draws what the files hold, and judges nothing."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from pathlib import Path

import jinja2
import pandas as pd
import plotly.offline
from markupsafe import Markup

from stallmap import __version__
from stallmap.history import PathLike, each_run, started
from stallmap.page import (
    collectives,
    comparison,
    fabric,
    gpus,
    hang,
    pipeline,
    provenance,
    signoff,
    storage,
    timeline,
    watched,
)
from stallmap.page.lead import add_comparison, lead_of, notices_of, worst_of
from stallmap.page.parts import Section, script_json
from stallmap.results import Results, ResultsError, load_file

# A new chart is one function and one line here. Each gives None if the run has nothing for it.
SECTIONS = [
    hang.stacks,
    pipeline.rates,
    watched.shares,
    watched.over_time,
    pipeline.shares_by_node,
    timeline.steps,
    pipeline.what_ifs,
    fabric.heat_maps,
    fabric.host_links,
    fabric.rails,
    signoff.parts,
    gpus.inventory,
    collectives.bandwidth_by_size,
    collectives.groups,
    gpus.peer_matrix,
    gpus.copies_by_size,
    gpus.rates,
    gpus.roofline,
    storage.latency,
    storage.rates,
    storage.metadata,
    pipeline.prep_sweep,
    gpus.telemetry,
    signoff.changes,
    signoff.findings,
    provenance.provenance,
]
GENERATOR = '<meta name="generator" content="stallmap'


def is_page(start: bytes) -> bool:
    return GENERATOR.encode() in start


def render(paths: Iterable[PathLike], title: str = "") -> str:
    """The page for these results files or folders. Raises ResultsError."""
    paths = list(paths)
    runs = list(each_run(paths, comparison.needs, try_first=True))
    # Two named files are before and after as given, since an old log may have been imported today.
    if len(runs) != 2 or any(Path(path).is_dir() for path in paths):
        runs.sort(key=lambda run: 0 if pd.isna(started(run)) else started(run).value)
    latest = list({run.command: run for run in runs}.values())[::-1]
    latest.sort(key=lambda run: run is not runs[-1])
    is_pair = len(runs) == 2 and len(latest) == 1
    first = worst_of(latest)
    shown = runs[::-1] if is_pair else sorted(latest, key=lambda run: run is not first)
    details = [load_file(run.path, try_first=True) for run in shown]
    labels = comparison.labels(runs)
    try:
        chapters = [(labels[runs.index(run)], full, _sections(full)) for run, full in zip(shown, details)]
        lead, overview = lead_of(details[0]), comparison.sections(runs)
    except (KeyError, AttributeError) as error:
        raise ResultsError(f"{', '.join(map(str, paths))}: a table lacks a column ({error})") from error

    if is_pair:
        add_comparison(lead, *runs)
        if change := comparison.change_of_rate(runs):
            lead.title = f"{change}. {lead.title}"

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stallmap.page", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure_json"] = lambda figure: Markup(script_json(figure))
    return str(
        environment.get_template("page.html").render(
            title=title,
            version=__version__,
            lead=lead,
            notices=notices_of(runs),
            overview=overview,
            chapters=chapters,
            several=len(runs) > 1,
            plotly=Markup(plotly.offline.get_plotlyjs()),
        )
    )


def _sections(run: Results) -> list[Section]:
    sections = []
    for draw in SECTIONS:
        try:
            if section := draw(run):
                sections.append(section)
        except (KeyError, ValueError, IndexError, TypeError) as error:
            # The verdict is still worth sending.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            problem = f"{run.path}: the chart '{draw.__name__}' could not be drawn from its tables ({cause})"
            warnings.warn(problem, stacklevel=2)
            sections.append(Section("A chart is missing", problem))
    return sections
