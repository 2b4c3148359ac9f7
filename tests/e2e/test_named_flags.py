"""Every flag that a message, a script or a page names exists, for the command that it is said of."""

import functools
import re

import pytest
from messages import all_messages, in_cpp, in_python
from program import ROOT, stallmap

FLAG = re.compile(r"(?<![\w-])--[a-zA-Z](?:[\w-]|\.(?=\w))*")
# A command line ends at the end of its code or clause, at a shell's operator, or at the job that is watched.
END_OF_LINE = re.compile(r"[`\n|;)#]|&&|[,.:](?:\s|$)|\s--(?:\s|$)")

# Other tools' flags, by the words that tell a reader whose they are.
FOREIGN = {
    "srun|sbatch|salloc|Slurm|SBATCH": """--cpu-bind --cpus-per-task --distribution --exclude --exclusive
        --export --gpu-bind --gpus-per-node --gpus-per-task --gres-flags --kill-on-bad-exit --mem --mem-bind
        --mpi --nodelist --nodes --ntasks --ntasks-per-node --partition --reservation --signal --wait
        --container-image --container-mounts --container-workdir""",
    "mpirun": "--allow-run-as-root --bind-to --map-by --oversubscribe",
    "torchrun": "--nproc-per-node",
    "apptainer": "--bind --cleanenv --contain --nv --pwd",
    "aws": "--format",
    "apt-get": "--no-install-recommends",
    "cmake": "--build --install --target",
    "ld.so": "--library-path",
}
# On a line of a script or of a page, what follows one of these programs is not checked.
OTHER_PROGRAMS = re.compile(
    r"(?<![\w-])(apptainer|apt-cache|apt-get|cmake|conda|cpack|ctest|curl|docker|dpkg(-query)?|git|logger|"
    r"(micro)?mamba|modprobe|nvidia-smi|ompi_info|pip|pkg-config|readelf|sacct|salloc|sbatch|SBATCH|scancel|scontrol|sinfo|sort|rattler-build|"
    r"squeue|srun|tar|torchrun|venv|xz)(?![\w-])"
)

WORKLOADS = "run prep dataset"
MEASURING = "run validate collective links io meta gpu peer prep dataset"
COMMAND_OF_FOLDER = {"bench": "io", "sweep": "collective", "site": "topology"}
# Which commands can print a file's messages; the longest path that fits counts. Without an entry, a feature's
# are printed by it and by all that use it, and the rest by every command. `report`, `whatif` and `plan` also
# repeat what the command that wrote a file said, and that stays advice on the earlier command.
PRINTED_BY = {
    "collectives/links/job.cpp": "links",
    "collectives/links/judge.cpp": "links",
    "collectives/links/port_choice.cpp": "links validate check",
    "collectives/links/rail_set.cpp": "links validate",
    "collectives/sweep/judge.cpp": "collective",
    "io/bench": "io",
    "io/data": WORKLOADS,
    "io/data/cold_file.cpp": "run",  # validate never insists on direct I/O
    "io/data/kinds.cpp": "run",
    "src/attribution/explorer.cpp": "whatif",
    "src/health/expectation.cpp": "check validate",
    "src/health/holdings.cpp": "check validate",
    "src/health/judge/unmet.cpp": "check validate",
    "src/import": "import",
    "src/output/text.cpp": MEASURING,
    "src/output/trace.cpp": "report",
    "src/options/command_line.cpp": "run validate prep dataset",  # it asks whether the command has --data
    "src/session/device_choice.cpp": "run validate collective links gpu",  # the others have refused by then
    "src/session/job_settings.cpp": MEASURING,
    "src/session/results_output.cpp": MEASURING + " watch check import report",
    "src/site/ibnetdiscover.cpp": "validate",
    "src/site/topology.cpp": MEASURING + " topology",
    "src/stages": WORKLOADS,
    "src/watch": "watch",
    "src/workload": WORKLOADS,
    "src/workload/options.cpp": "run",
    "src/workload/loop.cpp": "run",
    "src/workload/model.cpp": "run",
    "src/world": MEASURING,
}
# They name no one command: the program's own help, its use of itself, and the reference's descriptions.
OF_ANY_COMMAND = re.compile(
    r"src/app/(help|program)\.cpp|.*(rows|reference)\.[ch]pp|src/record/trial_read\.cpp|analysis/"
)
OF_THE_PROGRAM = {"--help", "--version", "--man", "--reference", "--trial-read"}


@functools.cache
def options():
    """By command."""
    names = re.findall(r"^  (\w+)  ", stallmap("--help").stdout, re.MULTILINE)
    listed = re.compile(r"^  (?:-\w \[ )?(--[\w.-]+)", re.MULTILINE)
    helps = {name: stallmap(name, "--help") for name in names}
    return {
        name: {"--help", *listed.findall(done.stdout)} for name, done in helps.items() if not done.returncode
    }


@functools.cache
def flags_of_scripts():
    """Those that the project's own scripts take."""
    defined = re.compile(
        r"""add_argument\(\s*(?:"-\w", )?"(--[\w-]+)"|(--[\w-]+)(?: \| -[\w-]+)*\)"""
        r"""|==? "?(--[\w-]+)|"(--[\w-]+)" in """
    )
    paths = [path for folder in ("analysis", "jobs", "tests", ".ci") for path in (ROOT / folder).rglob("*")]
    texts = (
        path.read_text(errors="replace")
        for path in paths
        if path.is_file() and path.suffix in ("", ".py", ".sh")
    )
    return {flag for text in texts for match in defined.findall(text) for flag in match if flag}


@functools.cache
def users():
    """By a feature's folder: its command, and those of the features that use it."""
    lists = [path for top in ("src", "io", "collectives") for path in (ROOT / top).glob("*/CMakeLists.txt")]
    uses = {
        path.parent: "".join(re.findall(r"USES((?:\s+[a-z]+)+)", path.read_text())).split() for path in lists
    }
    return {
        str(folder.relative_to(ROOT)): {
            COMMAND_OF_FOLDER.get(other.name, other.name)
            for other in uses
            if other == folder or folder.name in uses[other]
        }
        for folder in uses
    }


def printers_of(path):
    folder, _, name = path.rpartition("/")
    if name == "feature.cpp" and folder in users():
        own = folder.rpartition("/")[2]
        return {COMMAND_OF_FOLDER.get(own, own)}
    if listed := [start for start in PRINTED_BY if f"{path}/".startswith(f"{start}/")]:
        return set(PRINTED_BY[max(listed, key=len)].split())
    return users().get("/".join(path.split("/")[:2]), set(options()))


def named(text):
    """Each flag with its place, and the command whose line it is on, or None."""
    lines = re.compile(
        rf"""(?:stallmap\s+|\$program"?\s+|`|(?<= )(?=(?:run|report) \Z))({"|".join(options())})(?=\s)"""
    )
    for flag in FLAG.finditer(text):
        if text.startswith(("*", ".*"), flag.end()):
            continue
        start = next(reversed(list(lines.finditer(text, 0, flag.start()))), None)
        on_line = start and not END_OF_LINE.search(text[start.end() : flag.start() + 3])
        yield flag[0], flag.start(), start[1] if on_line else None


def faults_of_message(path, text):
    for flag, place, command in named(text):
        tools = [words for words, flags in FOREIGN.items() if flag in flags.split()]
        if command:
            lacking = [] if flag in options()[command] else [command]
        elif OF_ANY_COMMAND.match(path):
            lacking = [] if is_known(flag) else ["stallmap"]
        elif text == flag or any(re.search(words, text) for words in tools):
            # A flag by itself is a field's value, which other code puts into a sentence.
            lacking = [] if tools or any(flag in own for own in options().values()) else ["stallmap"]
        else:
            printers = printers_of(path)
            lacking = sorted(name for name in printers if flag not in options()[name])
            # One that begins with a flag complains of what the user gave, so only a command that has it does.
            if place == 0 and len(lacking) < len(printers):
                lacking = []
        if lacking and flag not in OF_THE_PROGRAM:
            yield f"{path}: {', '.join(lacking)} has no {flag}, in: {text}"


def is_known(flag):
    known = {*OF_THE_PROGRAM, *" ".join(FOREIGN.values()).split(), *flags_of_scripts()}.union(
        *options().values()
    )
    # IOR's flags come in families, such as --posix.
    return any(flag in (own, own.partition(".")[0]) for own in known)


def faults_of_page(path, text):
    """A page or a shell script."""
    for line in re.sub(r"\\\n\s*", " ", text).splitlines():
        for flag, place, command in named(line):
            code = re.split(r"[`|;]", line[:place])[-1]
            if command and flag not in options()[command]:
                yield f"{path}: {command} has no {flag}, in: {line.strip()}"
            elif not command and not OTHER_PROGRAMS.search(code) and not is_known(flag):
                yield f"{path}: nothing has {flag}, in: {line.strip()}"


def faults_of_files(paths):
    assert paths
    return [fault for path in paths for fault in faults_of_page(path.relative_to(ROOT), path.read_text())]


def test_the_flags_in_messages_exist_for_every_command_that_can_print_them():
    messages = [(path, text) for path, text in all_messages() if FLAG.search(text)]
    assert len(messages) > 200 and len(options()) >= 18
    assert [fault for path, text in messages for fault in faults_of_message(path, text)] == []


def test_the_flags_in_the_docs_exist():
    assert faults_of_files([ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]) == []


def test_the_flags_in_the_job_scripts_exist():
    assert faults_of_files([path for path in sorted((ROOT / "jobs").rglob("*")) if path.is_file()]) == []


def test_the_table_of_printers_names_what_exists():
    assert [path for path in PRINTED_BY if not (ROOT / path).exists()] == []
    assert set(" ".join(PRINTED_BY.values()).split()) | set().union(*users().values()) == set(options())


@pytest.mark.parametrize(
    ("path", "source", "fault"),
    [
        ("collectives/peer/judge.cpp", '"choose some with "\n "--tests."', "check, validate has no --tests"),
        ("src/run/judge.cpp", '"leave it out with --exclude={}"', "run has no --exclude"),
        ("src/run/judge.cpp", '"try stallmap validate --tests host"', "validate has no --tests"),
        (
            "src/base/files.cpp",
            '"raise --timeout"',
            "compare, html, import, plan, report, topology, whatif has no",
        ),
        ("src/gpu/job.cpp", '"--no-such-flag is too short"', "has no --no-such-flag"),
        ("analysis/stallmap/page/lead.py", 'f"stallmap report {file} --html"', "report has no --html"),
        ("src/watch/recorder/sitecustomize.py", '"give --data"', "watch has no --data"),
    ],
)
def test_a_wrong_flag_in_a_message_is_found(path, source, fault):
    texts = in_python(source) if path.endswith(".py") else in_cpp(source)
    (found,) = (found for text in texts for found in faults_of_message(path, text))
    assert fault in found


@pytest.mark.parametrize(
    ("page", "fault"),
    [
        ("srun --mpi=pmix stallmap validate \\\n  --tests host", "validate has no --tests"),
        ("Use `check --cabling FILE`.", "check has no --cabling"),
        ("Give `--no-such-flag`.", "nothing has --no-such-flag"),
        ('"$program" check --levle 2', "check has no --levle"),
        ("srun --any-flag stallmap watch --hang-after 5m -- python train.py --data x", None),
    ],
)
def test_a_wrong_flag_on_a_page_is_found(page, fault):
    assert [fault in found for found in faults_of_page("page.md", page)] == ([True] if fault else [])
