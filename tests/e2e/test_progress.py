"""A long command draws a bar on a terminal, and never writes an escape code anywhere else."""

import os
import pty
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from gpus import WITH_GPUS, needs_stand_in
from made_traces import TraceWriter
from program import BUILD, LIGHT, command, launch

BAR = re.compile(r"\r\x1b\[K(\[[#.<=>]{20}\] [^\r]*)")
SWEEP = ["collective", "all_reduce", "--device=emulated", "-b", "1M", "-e", "8M", "-f", 2, "-n", 5]
LONG = {
    "run": ["run", *LIGHT, "--prep", "none", "--sample-size", "4K", "--time", "3s"],
    "prep": ["prep", "--prep", "cost:1ms", "--sample-size", "1K", "--time", "2s"],
    "collective": SWEEP,
    "io": ["io", "-w", "-b", "1M", "-t", "64K", "-O", "minTimeDuration=1", "-D", 1, "-o", "file"],
    "meta": ["meta", "-F", "-n", 10_000_000, "-W", 1, "-d", "."],
    "dataset": ["dataset", "--data", "set", "--files", 100_000, "--sample-size", "4K", "--time", "3s"],
}


@pytest.fixture(autouse=True)
def a_terminal_type(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("STALLMAP_BUILD", str(BUILD))


def on_terminal(words, stdout=None):
    """What a terminal gets. It is standard output too, unless that is given."""
    reader, terminal = pty.openpty()
    with subprocess.Popen(
        list(map(str, words)), stdin=subprocess.DEVNULL, stdout=stdout or terminal, stderr=terminal
    ) as job:
        os.close(terminal)
        alarm = threading.Timer(120, job.terminate)
        alarm.start()
        shown = b""
        try:
            while part := os.read(reader, 4096):
                shown += part
        except OSError:
            os.close(reader)
        alarm.cancel()
    assert job.returncode in (0, 1), shown
    return shown.decode()


def screen(shown):
    """The lines that stay."""
    lines = []
    for raw in shown.split("\n"):
        line = ""
        for part in raw.split("\r"):
            line = part[3:] if part.startswith("\x1b[K") else part + line[len(part) :]
        lines.append(line)
    return lines


def check_bar(shown):
    frames = BAR.findall(shown)
    assert len(set(frames)) > 1, shown
    assert any("#" in frame for frame in frames), frames
    assert max(map(len, frames)) < 80
    assert not [line for line in screen(shown) if re.search(r"\[[#.<=>]{20}\]|\x1b", line)]


@pytest.mark.parametrize("ranks", [None, 2], ids=["alone", "mpirun"])
@pytest.mark.parametrize("name", LONG)
def test_a_terminal_gets_a_bar_that_moves_and_is_gone_at_the_end(name, ranks):
    shown = on_terminal(command(*LONG[name], ranks=ranks))
    check_bar(shown)
    assert any("What to do: " in line for line in screen(shown))


@pytest.mark.parametrize(("name", "ranks"), [("io", None), ("io", 2), ("collective", 2), ("dataset", None)])
def test_a_log_gets_a_line_for_each_phase_and_no_escape_code(name, ranks):
    done = launch(command(*LONG[name], ranks=ranks))
    assert re.search(r"^stallmap: \[ *\d+ s\] \w+ing", done.stderr, re.MULTILINE)
    assert not re.search(r"\x1b|\[[#.<=>]{20}\]", done.stdout + done.stderr)


def test_a_dumb_terminal_gets_lines(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    shown = on_terminal(command(*LONG["io"]))
    assert "stallmap: [" in shown and "\x1b" not in shown


@pytest.mark.parametrize("ranks", [None, 2], ids=["alone", "mpirun"])
def test_a_table_that_goes_to_a_file_stays_clean_while_the_terminal_has_the_bar(ranks):
    with Path("table.txt").open("w") as table:
        check_bar(on_terminal(command(*SWEEP, ranks=ranks), stdout=table))
    text = Path("table.txt").read_bytes().decode()
    assert "Avg bus bandwidth" in text and not re.search(r"[\x1b\r]", text)


@needs_stand_in("nvidia-ml")
def test_a_check_under_load_gets_a_bar_and_leaves_its_one_line():
    shown = on_terminal([WITH_GPUS, 1, *command("check", "--level=2", "--time=8s")])
    check_bar(shown)
    assert len([line for line in screen(shown) if line]) == 1


def test_an_import_that_is_slow_gets_a_bar_and_a_quick_one_gets_none():
    writer = TraceWriter()
    for step in range(4):
        writer.step(step, step, 1)
        writer.kernel("gemm", step + 0.1, 0.8)
    writer.save("quick.json")
    assert "\x1b" not in on_terminal(command("import", "trace", "quick.json"))
    os.mkfifo("slow.json")
    feed = "exec > slow.json; sleep 2; cat quick.json"
    with subprocess.Popen(["timeout", "30", "sh", "-c", feed]):
        shown = on_terminal(command("import", "trace", "slow.json"))
    assert len(set(BAR.findall(shown))) > 1 and "reading 1 trace" in shown


def test_watch_leaves_the_terminal_to_the_job():
    job = "import time; print('one', flush=True); time.sleep(2); print('two')"
    shown = on_terminal(command("watch", "--", sys.executable, "-c", job))
    assert shown.startswith("one\r\ntwo\r\n") and "\x1b" not in shown
