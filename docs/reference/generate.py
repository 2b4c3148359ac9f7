"""Writes the four reference pages beside this file from the code.

    python3 docs/reference/generate.py [PROGRAM]

PROGRAM is a built stallmap, by default build/stallmap. Its option --reference gives the options, the tables and
the kinds of finding. The thresholds, with their comments, are read from the files thresholds.hpp.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
ROOT = FOLDER.parents[1]

Cells = tuple[str, ...]


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    notes: str
    examples: list[str] = field(default_factory=list)
    groups: dict[str, list[Cells]] = field(default_factory=dict)
    tables: dict[Cells, list[Cells]] = field(default_factory=dict)
    kinds: list[Cells] = field(default_factory=list)


def read_commands(program: str) -> list[Command]:
    text = subprocess.run([program, "--reference"], check=True, stdout=subprocess.PIPE, text=True).stdout
    commands: list[Command] = []
    rows: list[Cells] = []
    for what, *cells in (line.split("\t") for line in text.splitlines()):
        if what == "command":
            commands.append(Command(cells[0], cells[1], cells[2], cells[3]))
        elif what == "example":
            commands[-1].examples.append(cells[0])
        elif what == "group":
            rows = commands[-1].groups[cells[0]] = []
        elif what == "table":
            rows = commands[-1].tables[tuple(cells)] = []
        elif what == "finding":
            commands[-1].kinds.append(tuple(cells))
        else:
            rows.append(tuple(cells))
    return commands


def page(title: str, source: str, *parts: str) -> str:
    command = "python3 docs/reference/generate.py"
    notice = f"Generated from {source}; do not edit. To regenerate it, build and run `{command}`."
    return "\n\n".join([f"# {title}", f"*{notice}*", *filter(None, parts)]) + "\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (heads, *rows)]
    return "\n".join([f"| {lines[0]} |", "|" + "---|" * len(heads), *(f"| {line} |" for line in lines[1:])])


def link(text: str, heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def prose(text: str) -> str:
    """Text for a terminal, with its flags set as code."""
    return re.sub(r"(?<![\w`-])(--[a-z](?:[\w.-]*\w)?|-[A-Za-z]\b)", r"`\1`", text)


def flag(option: Cells) -> str:
    name, letter, value, _ = option
    return (f"`-{letter}`, " if letter else "") + f"`{f'--{name} {value}'.strip()}`"


def option_table(options: Iterable[Cells]) -> str:
    return table(["Option", "Meaning"], ([flag(option), prose(option[3])] for option in options))


def options_page(commands: list[Command]) -> str:
    # A group is shared if several commands have it with the same title and the same flags.
    users: dict[Cells, list[Command]] = {}
    for command in commands:
        for title, options in command.groups.items():
            users.setdefault((title, *map(flag, options)), []).append(command)

    def differs(title: str, place: int, sharing: list[Command]) -> bool:
        return len({command.groups[title][place] for command in sharing}) > 1

    parts = []
    for command in commands:
        parts += [
            f"## {command.name}",
            f"{command.summary}.",
            f"Usage: `{command.usage}`",
            prose(command.notes),
        ]
        parts.append("\n".join(["```sh", *command.examples, "```"]))
        shared, own_meanings = [], []
        for title, options in command.groups.items():
            sharing = users[(title, *map(flag, options))]
            if len(sharing) == 1:
                parts += [f"**{title}**", option_table(options)]
            else:
                shared.append(link(title, title))
                own_meanings += [each for place, each in enumerate(options) if differs(title, place, sharing)]
        parts.append(f"It also takes these shared groups: {'; '.join(shared)}." if shared else "")
        parts.append(option_table(own_meanings) if own_meanings else "")

    for (title, *flags), sharing in users.items():
        if len(sharing) == 1:
            continue
        rows = []
        for place, name in enumerate(flags):
            meanings: dict[str, list[str]] = {}
            for command in sharing:
                meanings.setdefault(prose(command.groups[title][place][3]), []).append(command.name)
            rows += [
                [f"{name} in {code(names)}" if len(meanings) > 1 else name, meaning]
                for meaning, names in meanings.items()
            ]
        parts += [
            f"## {title}",
            f"For {code(each.name for each in sharing)}.",
            table(["Option", "Meaning"], rows),
        ]

    return page(
        "Commands and options",
        "the program's own help",
        table(["Command", "What it does"], ([link(f"`{c.name}`", c.name), f"{c.summary}."] for c in commands)),
        "`stallmap COMMAND --help` prints the same text. These rules hold for every command:",
        "- Sizes are binary: `4K`, `4k`, `4KiB` and `4KB` all mean 4096 bytes.\n"
        "- Durations need a unit, as in `250us`, `100ms`, `30s`, `5m`, `1h` or `2d`.\n"
        "- A share or a loss is written as `8%` or `0.08`.\n"
        "- Options cannot be abbreviated. If one is given twice, the last counts, unless it says otherwise.\n"
        "- A rank is one process of the job, usually one for each GPU.",
        *parts,
    )


def first_path(pattern: str) -> str:
    return re.sub(r"\{(\w*),[^}]*\}", r"\1", pattern)


def columns_page(commands: list[Command]) -> str:
    # Tables with the same description and columns are given once, under all their paths.
    sections: dict[tuple[str, tuple[Cells, ...], bool], dict[str, list[str]]] = {}
    for command in commands:
        for (path, description), columns in command.tables.items():
            users = sections.setdefault((description, tuple(columns), path.startswith("/")), {})
            users.setdefault(path, []).append(command.name)

    places = {
        "Nodes, ranks and ports": r"/\w+$",
        "Probes": "/probes/",
        "Diagnosis": "/diagnosis/",
        "Lists that are only in the JSON summary": "[^/]",
    }
    parts = []
    index: dict[str, set[str]] = {command.name: set() for command in commands if command.tables}
    headed = sorted((first_path(next(iter(users))), key) for key, users in sections.items())
    for title, pattern in places.items():
        parts.append(f"## {title}")
        for heading, key in (entry for entry in headed if re.match(pattern, entry[0])):
            description, fields, _ = key
            parts += [f"### `{heading}`" if f"### `{heading}`" not in parts else "", f"{description}."]
            parts.append("\n".join(f"- `{path}`: {code(names)}" for path, names in sections[key].items()))
            parts.append(table(["Column", "Unit", "Meaning"], ([f"`{n}`", u, prose(d)] for n, u, d in fields)))
            for path, names in sections[key].items():
                for name in names:
                    index[name].add(link(f"`{first_path(path)}`", heading))
    return page(
        "Tables and columns",
        "the descriptions that the program stores with each column",
        "These are the tables of a results file, by their HDF5 paths. Each lists the commands that write it. "
        "In a path, `{a,b}` stands for either name, and `*` for any text, such as a rail's number. "
        "A file has only the tables of what was measured, and `stallmap report FILE --tables` lists them.",
        "Tables under `/probes` hold what was measured. Those under `/diagnosis` hold what was concluded from "
        "it, and most are also keys of the JSON summary. A value that was not measured is NaN, or -1 in a "
        "column of integers. A boolean is 0 or 1.",
        "## By command",
        table(
            ["Command", "Tables"], ([f"`{name}`", ", ".join(sorted(links))] for name, links in index.items())
        ),
        *parts,
    )


def findings_page(commands: list[Command]) -> str:
    kinds: dict[str, dict[Cells, list[str]]] = {}
    for command in commands:
        for kind, *about in command.kinds:
            kinds.setdefault(kind, {}).setdefault(tuple(about), []).append(command.name)
    parts = []
    for kind, meanings in sorted(kinds.items()):
        parts.append(f"### {kind}")
        for (severities, meaning, advice), names in meanings.items():
            parts.append(f"From {code(names)}, as {severities}. {meaning}\n\n**What to do:** {advice}")
    index = (
        [f"`{command.name}`", ", ".join(link(kind, kind) for kind in sorted({k[0] for k in command.kinds}))]
        for command in commands
        if command.kinds
    )
    return page(
        "Kinds of finding",
        "the files `reference.cpp`",
        "A finding is something that a command noticed. Its `kind` is a fixed word that scripts can rely on, "
        "and its severity is `info`, `warn` or `fail`. Some kinds have several meanings, by command or by the "
        "part that they are about. Names such as `slow_node` in the text are [thresholds](thresholds.md).",
        "`report` repeats the findings of the file that it reads. `whatif` and `plan` pass on findings of "
        "their files too.",
        "## By command",
        table(["Command", "Kinds"], index),
        "## By kind",
        *parts,
    )


def value_of(expression: str, known: dict[str, float]) -> float:
    expression = expression.replace("'", "")
    if shift := re.fullmatch(r"(\d+) << (\d+)", expression):
        return int(shift[1]) << int(shift[2])
    above, _, below = expression.partition(" / ")
    return known[expression] if expression in known else float(above) / float(below or 1)


def threshold_section(path: Path) -> list[str]:
    """The comment above the namespace is "Title: what it is for", and each constant has one of its own."""
    text = path.read_text()
    about = re.search(r"(?m)((?:^// .*\n)+)namespace", text)
    if not about:
        raise ValueError(f"{path}: the namespace has no comment")
    title, _, purpose = " ".join(about[1].replace("// ", "").split()).partition(": ")
    stored = {constant: name for name, constant in re.findall(r'\{"(\w+)",\s*[\w:({]*?\b(k[A-Z]\w+)', text)}
    values: dict[str, float] = {}
    rows = []
    for comment, constant, expression in re.findall(r"((?:///.*\n)*)inline constexpr \S+ (\w+) = (.*);", text):
        if not comment:
            raise ValueError(f"{path}: {constant} has no comment that says what it is for")
        value = values[constant] = value_of(expression, values)
        shown = f"{int(value):,}" if value == int(value) else f"{value:.4g}"
        rows.append([f"`{stored[constant]}`", shown, " ".join(comment.replace("///", "").split())])
    return [f"## {title}", purpose[0].upper() + purpose[1:], table(["Name", "Value", "Meaning"], rows)]


def thresholds_page(commands: list[Command]) -> str:
    paths = [
        path for folder in ("src", "collectives", "io") for path in (ROOT / folder).rglob("thresholds.hpp")
    ]
    sections = sorted(map(threshold_section, paths))
    losses = next(command.groups["Loss options"] for command in commands if "Loss options" in command.groups)
    return page(
        "Thresholds",
        "the files `thresholds.hpp`",
        "These are the limits by which stallmap judges. A results file stores those that its command used, "
        "as attributes of `/diagnosis/thresholds`. A few names have another value in each command. Only the "
        f"{link('losses', 'Losses')} can be changed by options.",
        "\n".join(f"- {link(section[0][3:], section[0][3:])}" for section in sections),
        *(part for section in sections for part in section),
        "## Losses",
        "`validate` and `compare` take these from their options.",
        table(["Name", "Option", "Meaning"], ([f"`{o[0].replace('-', '_')}`", flag(o), o[3]] for o in losses)),
    )


def pages(program: str) -> dict[Path, str]:
    commands = read_commands(program)
    makers = {
        "options": options_page,
        "columns": columns_page,
        "findings": findings_page,
        "thresholds": thresholds_page,
    }
    return {FOLDER / f"{name}.md": make(commands) for name, make in makers.items()}


if __name__ == "__main__":
    for target, content in pages(sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "build/stallmap")).items():
        target.write_text(content)
