"""The top of the page: the answer, the next step, and what to distrust."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from stallmap.page import hang, hosts
from stallmap.page.parts import CAUSES, counted, number, table_of
from stallmap.results import Results

KEEP = "Keep the results file as a baseline. stallmap compare OLD NEW says whether a rate fell."
FAULTS = {
    "slow_link": "Slow link",
    "slow_path": "Slow path",
    "slow_uplink": "Slow uplink",
    "slow_gpu": "Slow GPU",
    "slow_cpu": "Slow CPU",
    "unreachable": "No connection",
    "gpu_hung": "Hung GPU",
    "gpu_lost": "Lost GPU",
    "gpu_error": "GPU error",
    "gpu_throttled": "Throttled GPU",
    "ecc_errors": "Memory errors",
    "narrow_pcie": "Narrow PCIe link",
    "slow_pcie": "Slow PCIe link",
    "pcie_errors": "PCIe errors",
    "slow_nvlink": "Slow NVLink",
    "nvlink_down": "NVLinks down",
    "cuda_failed": "CUDA does not start",
}


@dataclass
class Lead:
    tone: str
    """good, bad, open (nothing is signed off) or neutral."""
    word: str
    title: str
    text: str
    steps: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


def lead_of(run: Results) -> Lead:
    if not run.diagnosis:
        return Lead(
            "neutral",
            "No verdict",
            "The job was killed, or is still running",
            "The file holds only the probes that had finished.",
            ["Run it again. To judge what there is, make the page from a diagnosed copy:"],
            ["stallmap report FILE.h5 --output COPY.h5"],
        )
    if len(hangs := run.findings[run.findings["kind"] == "hang"]):
        named = hosts.split(hangs["hosts"])
        title = f"The job hangs on {hosts.listed(named, 3)}" if named else "The job hangs"
        return Lead("bad", "Fail", title, " ".join(hangs["text"]), hang.next_steps(run))
    if event := run.diagnosis.get("event"):
        text = f"{event} Until then: {_answer(run)}"
        return Lead("bad", "Fail", "The job failed", text, [run.diagnosis["next_step"]])
    if run.command == "watch" and run.status == "failed":
        text = f"It ended early: {run.metadata.get('error')}. {_answer(run)}"
        return Lead("bad", "Fail", "The job failed", text, ["Find the error in the job's own output or log."])
    limits = table_of(run, "diagnosis/limits")
    if limits.empty:
        return _findings_lead(run)
    lead = _limiter_lead(run)
    failures = run.findings["text"][run.findings["severity"] == "fail"]
    if len(failures):
        return _failure_lead(run, f"{failures.iloc[0]} As for the rates: {run.verdict}")
    if lead.tone == "good":
        lead.steps[:0] = _warning_steps(run)
    return lead


def worst_of(latest: Sequence[Results]) -> Results:
    """Whose answer leads a page, so that a later pass of another command cannot hide a failure."""
    return min(latest, key=lambda run: {"Fail": 0, "Stalled": 1, "Incomplete": 2}.get(lead_of(run).word, 3))


def _answer(run: Results) -> str:
    """The leading sentence, with what the terminal gives below it."""
    return f"{run.verdict} {run.diagnosis.get('detail', '')}".strip()


def _warnings(run: Results) -> list[str]:
    findings = run.findings
    return list(findings["text"][(findings["severity"] == "warn") & (findings["kind"] != "simulated")])


def _warning_steps(run: Results) -> list[str]:
    warnings = _warnings(run)
    more = [f"Read the {counted(len(warnings) - 3, 'further warning')} under Findings."] if warnings[3:] else []
    return [f"Look into this warning: {warning}" for warning in warnings[:3]] + more


def _limiter_lead(run: Results) -> Lead:
    limit = table_of(run, "diagnosis/limits").iloc[0]
    if limit["limiter"] not in CAUSES:
        when = "Look again later, or run it again" if run.status == "running" else "Run it again"
        again = f"{when} once the cause above is dealt with. Buy nothing on the word of this run."
        step = run.diagnosis.get("next_step") or again
        return Lead("neutral", "No verdict", "This run cannot say what limits the job", _answer(run), [step])
    steps = []
    if "guessed_samples" in set(run.findings["kind"][run.findings["severity"] == "warn"]):
        steps.append(
            run.diagnosis.get("next_step") or "First check the guess about the samples, under Findings."
        )
    for remedy in table_of(run, "diagnosis/remedies").to_dict("records"):
        subject = {"free": "That is free, and", "repair": "A sound node in its place"}.get(remedy["cost"])
        has_gain = subject and remedy["samples_per_s"] > 0
        gain = f" {subject} would give about {number(remedy['samples_per_s'])} samples/s."
        if remedy.get("low", 0) > 0:
            gain += f" The range is {number(remedy['low'])} to {number(remedy['high'])}."
        steps.append(remedy["text"] + (gain if has_gain else ""))
    if "not_reproduced" in set(run.findings["kind"]):
        steps.insert(
            0, "First make the run's settings match your job. Until then, the rest may not hold for it."
        )
        return Lead("neutral", "Doubtful", "This run does not reproduce your job", _answer(run), steps)
    named = hosts.split([limit["hosts"]])
    if limit["limiter"] == "gpu" and not named:
        return Lead("good", "Healthy", "Nothing keeps the GPUs waiting for long", _answer(run), steps)
    where = f" on {hosts.listed(named, 3)}" if named else ""
    return Lead("bad", "Stalled", f"{CAUSES[limit['limiter']][0]}{where} limits this job", _answer(run), steps)


def _findings_lead(run: Results) -> Lead:
    findings = run.findings
    failures = findings[findings["severity"] == "fail"]
    warnings = _warnings(run)
    text = _answer(run) or next(iter([*failures["text"], *warnings]), "")
    check = table_of(run, "diagnosis/check")
    if len(check) and check["result"].iloc[0] != "fail":
        text = run.verdict.partition(": ")[2]
        if check["result"].iloc[0] == "pass":
            return Lead("good", "Pass", "The node passed its check", text, _warning_steps(run))
        return Lead("open", "Incomplete", "The node was not fully checked", text, _warning_steps(run))
    is_signoff = "diagnosis/signoff" in run.tables
    # That something was not tested fails a sign-off, but names no part.
    is_gap = (failures["kind"] == "incomplete") & is_signoff
    if not is_gap.all():
        # A sign-off's own sentence repeats the word that the page shows above it.
        ordered = pd.concat([failures[~is_gap], failures[is_gap]])
        return _failure_lead(run, _first_of(ordered) if is_signoff or len(check) else text)
    text = " ".join(failures["text"]) or text
    again = "Deal with the cause above, and run it again. Nothing is signed off."
    if run.status != "complete":
        return Lead("open", "Incomplete", "The job did not finish", text, [again])
    if len(failures) or "incomplete" in set(table_of(run, "diagnosis/signoff").get("result", [])):
        return Lead("open", "Incomplete", "Some hardware was not tested", text, [again, *_warning_steps(run)])
    steps = _warning_steps(run)
    coverage = table_of(run, "diagnosis/coverage")
    if len(coverage) and (untested := list(coverage["part"][coverage["not_tested"] > 0])):
        steps.append(f"Not everything was tested ({', '.join(untested)}). The sign-off table says why.")
    steps = steps or [KEEP]
    but = ", but there are warnings" if len(warnings) else ""
    if len(coverage):
        return Lead("good", "Pass", f"All that was tested passed{but}", text, steps)
    what = f"{run.command} {run.settings.get('collective') or run.settings.get('kind') or ''}".strip()
    return Lead("neutral", "Measured", f"{what}: nothing failed{but}", text, steps)


def _first_of(failures: pd.DataFrame) -> str:
    more = len(failures) - 1
    rest = f" See {counted(more, 'more failure')} below." if more else ""
    return f"{failures['text'].iloc[0]}{rest}"


def _failure_lead(run: Results, text: str) -> Lead:
    failures = run.findings[run.findings["severity"] == "fail"]
    faults = []
    for kind, own in failures.groupby("kind", sort=False):
        parts = hosts.split(own["hosts"]) or hosts.split(own["switch"]) or hosts.split(own["device"])
        name = FAULTS.get(kind, kind.replace("_", " ").capitalize())
        faults.append(f"{name}: {hosts.listed(parts, 3)}" if parts else name)
    title = "; ".join(faults[:3]) + ("; and more" if len(faults) > 3 else "")
    # Files of the first release have no next step.
    stored = run.diagnosis.get("next_step")
    steps = [stored or "Have the named parts looked at, and run the same job again."]
    signoff = table_of(run, "diagnosis/signoff")
    if not stored and len(signoff) and signoff["exclude"].iloc[0]:
        steps.append(
            f"Until then, submit jobs with Slurm's --exclude={shlex.quote(signoff['exclude'].iloc[0])}"
        )
    commands = list(table_of(run, "diagnosis/actions").get("command", []))
    if commands:
        more = f" (the first 8 of {len(commands)})" if len(commands) > 8 else ""
        steps.append(f"An administrator can drain the nodes{more}. stallmap has run nothing.")
    return Lead("bad", "Fail", title, text, steps, commands[:8])


def marks_of(run: Results) -> list[tuple[str, str]]:
    """A word, and what it means."""
    marks = []
    if run.device == "simulated":
        marks.append(("Simulated", "The GPUs were stand-ins for tests. No figure is a measurement."))
    elif run.device == "emulated" and run.command not in ("io", "meta", "dataset"):
        step = " Each step was a wait of a set time, so the GPUs' speed is assumed, and not measured."
        marks.append(("Emulated", f"No GPU took part.{step if run.settings.get('gpu_rate_is_input') else ''}"))
    elif run.settings.get("gpu_rate_is_input"):
        marks.append(
            ("Step time assumed", "The GPUs ran stand-in work, sized to a set step time, and not your model.")
        )
    if run.status != "complete":
        how = "was killed, or is still running" if run.status == "running" else f"ended as '{run.status}'"
        error = run.metadata.get("error")
        marks.append(("Partial", f"The job {how}{f': {error}' if error else '.'}"))
    return marks


def notices_of(runs: Sequence[Results]) -> list[tuple[str, str]]:
    files: dict[tuple[str, str], list[str]] = {}
    for run in runs:
        for mark in marks_of(run):
            files.setdefault(mark, []).append(run.path.name)
    return [
        (word, text if len(names) == len(runs) else f"{text} ({hosts.listed(names, 4)})")
        for (word, text), names in files.items()
    ]


def add_comparison(lead: Lead, before: Results, after: Results) -> None:
    """The later run was judged alone, so its pass says nothing of a fall."""
    lead.steps = [step for step in lead.steps if step != KEEP]
    if lead.word in ("Measured", "Pass"):
        lead.title += ", judged alone"
    lead.steps.append("The changes are below. To see which falls are beyond the noise:")
    # Only as much of the paths as tells them apart, since the page is sent on.
    paths = [os.path.abspath(run.path) for run in (before, after)]
    shared = os.path.commonpath([os.path.dirname(path) for path in paths])
    names = [os.path.relpath(path, shared) for path in paths]
    lead.commands.append(shlex.join(["stallmap", "compare", *(re.sub("^-", "./-", name) for name in names)]))
