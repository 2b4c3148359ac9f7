"""The HTML page, in real Chromium."""

import re
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest
from hostile import NAME, add_unknown_probe, rename_host
from large_records import repeat_nodes, write_pairs, write_table
from made_traces import TraceWriter
from program import BUILD, stallmap, summary

main = pytest.importorskip("stallmap.__main__").main
browsers = pytest.importorskip("browser")
pytestmark = [
    pytest.mark.skipif(not browsers.CHROMIUM, reason="there is no chromium"),
    pytest.mark.filterwarnings("error::UserWarning"),
]
RELEASED = Path(__file__).parents[1] / "released"
HOST = "gpu-h100-rack12-node01"


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as running:
        yield running


@pytest.fixture
def show(browser):
    opened = []

    def show(*files):
        assert main(["html", *map(str, files), "--output", "page.html"]) == 0
        opened.append(browsers.open_page(browser, "page.html"))
        page = opened[-1][0]
        assert page.locator(".chart").count() == page.locator(".chart:has(.main-svg)").count()
        assert not browsers.label_faults(page)
        return page

    yield show
    for page, problems in opened:
        page.close()
        assert not problems


def titles(page):
    return page.locator("h3").all_inner_texts()


def chart_of(page, title):
    return page.locator(f'.chart[aria-label="{title}"]').first


def hover(page, title, x, y):
    """The tooltip at that share of the chart's width and height."""
    chart = chart_of(page, title)
    chart.scroll_into_view_if_needed()
    box = chart.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
    return chart.locator(".hovertext").text_content()


def marked(page, title):
    return {text for text in chart_of(page, title).locator("text").all_text_contents() if "▶" in text}


def labels(page, title, selector):
    return chart_of(page, title).locator(f"{selector} text").all_text_contents()


def released(name, path=None):
    return shutil.copy(RELEASED / f"schema-1-{name}.h5", path or f"{name}.h5")


def columns_of(table):
    return {key: list(each.asstr()[:] if each.dtype == object else each[:]) for key, each in table.items()}


def with_real_names(path, host=HOST):
    """node2 becomes gpu-h100-rack12-node012."""

    def rename(_, item):
        if isinstance(item, h5py.Dataset) and item.dtype == object and item.size:
            texts = [re.sub(r"node(?=\d)", host, text) for text in item.asstr()[:]]
            item[:] = [text.replace("eth0", "mlx5_10:1") for text in texts]

    with h5py.File(path, "r+") as file:
        file.visititems(rename)
    return path


def under_slurm(path, leaf_of, has_dots=False):
    """As srun leaves it: each node's path ends in the node, and dots keep the leaf from being known."""
    with h5py.File(path, "r+") as file:
        leaves = {host: leaf_of(at) for at, host in enumerate(file["nodes/host"].asstr()[:])}
        file["nodes/switch_path"][:] = [f"spine.{leaf}.{host}" for host, leaf in leaves.items()]
        file["ports/leaf_switch"][:] = ["" if has_dots else leaves[at] for at in file["ports/host"].asstr()[:]]
        file["probes"].pop("topology", None)
    return path


def marks(page):
    return [notice.get_attribute("data-mark") for notice in page.locator(".notice").all()]


def test_a_slow_disk_is_first_and_is_marked_in_every_chart(show, recorded):
    page = show(recorded("slow_disk"))
    result = summary("report", recorded("slow_disk"))
    assert page.inner_text("h1") == "STALLED Storage on node1 limits this job"
    assert result["verdict"]["text"] in page.inner_text(".lead")
    assert result["remedies"][0]["text"] + " A sound node in its place" in page.inner_text(".lead ol")
    assert marks(page) == ["Emulated"]
    assert marked(page, "Each stage alone, and what the job achieved") == {"▶ Fetch from storage"}
    assert marked(page, "Where each node's time goes") == {"▶ node1"}
    assert marked(page, "Timeline of the ranks") == {"▶ node1, rank 1"}
    assert re.fullmatch(
        r"node1: waits for storage, \d+\.\d%", hover(page, "Where each node's time goes", 0.6, 0.5)
    )
    curve = chart_of(page, "What a fix would gain").evaluate("chart => chart.data[1]")
    assert curve["y"][curve["x"].index(2)] == result["what_if"][0]["samples_per_s"]
    assert 1 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 4


def test_a_sign_off_shows_the_culprit_and_what_was_not_tested(show, copy_of):
    with h5py.File(copy_of("slow_link"), "r+") as file:
        file["probes/topology/leaves/leaf"][:] = ["b", "b", "a", "a"]
    page = show("slow_link.h5")
    assert page.inner_text("h1") == "FAIL Slow link: node2"
    assert re.search("Have the network link .*node2 checked.*--exclude=node2", page.inner_text(".lead"))
    drawn = chart_of(page, "Bandwidth between the nodes").evaluate("c => [c.data[0].x, c.layout.shapes.at(-1)]")
    assert drawn[0] == ["node2", "node3", "node0", "node1"]
    assert [drawn[1][end] for end in ("x0", "x1", "y0", "y1")] == [-0.5, 0.5, -0.5, 3.5]
    rate = re.fullmatch(
        r"from node0to [▶ ]*node2(.*) MB/s", hover(page, "Bandwidth between the nodes", 0.1, 0.6)
    )
    assert 3 < float(rate[1]) < 12
    assert "not tested" in page.locator("tr", has_text="no --data was given").first.inner_text()


@pytest.mark.long
def test_every_other_command_has_its_charts(show, recorded):
    page = show(*map(recorded, ("gpu", "peer", "collective", "io", "meta")))
    assert set(titles(page)) >= {
        *("Roofline", "Each GPU's rates", "What the GPUs reported", "Copies between GPUs", "Provenance"),
        *("Copies between host and GPU, against their size", "Bandwidth against message size"),
        *("Storage latency", "Storage bandwidth", "Metadata"),
    }
    assert sorted(marks(page)) == ["Emulated", "Simulated"]
    assert hover(page, "Copies between GPUs", 0.75, 0.25).startswith("from GPU 0to GPU 1")


@pytest.mark.long
def test_two_files_are_before_and_after_and_more_are_trends(show, copy_of):
    page = show(copy_of("slow_disk"), copy_of("two_nodes"))
    rates = [
        summary("report", name)["samples_per_s"]["end_to_end"] for name in ("slow_disk.h5", "two_nodes.h5")
    ]
    assert chart_of(page, "Before and after").evaluate("c => c.data[0].x[0]") == min(rates[1] / rates[0], 3)
    assert page.locator(".chapter").all_inner_texts() == ["After: two_nodes.h5", "Before: slow_disk.h5"]
    assert "3 → 2" in page.locator("section", has_text="The runs differ").inner_text()
    with h5py.File(copy_of("two_nodes", "later.h5"), "r+") as file:
        file.attrs["started"] = "2100-01-01T00:00:00Z"
    page = show(".")
    lines = chart_of(page, "Trends").evaluate(
        "c => Object.fromEntries(c.data.map(line => [line.name, line.y]))"
    )
    assert lines == {"achieved, 3 nodes": rates[:1], "achieved, 2 nodes": 2 * rates[1:]}
    assert page.locator(".chapter").all_inner_texts() == ["The latest run: later.h5"]


def test_a_killed_run_with_an_unknown_probe_is_marked_partial(show, copy_of):
    add_unknown_probe(copy_of("run"))
    with h5py.File("run.h5", "r+") as file:
        del file["diagnosis"]
        file.attrs["status"] = "running"
    page = show("run.h5")
    assert page.inner_text("h1").startswith("NO VERDICT")
    assert marks(page) == ["Emulated", "Partial"]
    assert "Timeline of the ranks" in titles(page)
    assert page.locator("td", has_text="laser").count() == 1


def test_names_stay_text(show, copy_of):
    rename_host(copy_of("slow_disk", "<b>run.h5"), "node1")
    rename_host(copy_of("slow_link"), "node2")
    page = show("<b>run.h5", "slow_link.h5", "--title", NAME)
    assert NAME in page.text_content("h1")
    assert page.locator("img, a[href], .chart a").count() == 0
    one_line = NAME.replace("\n", " ")
    for title in ("Bandwidth between the nodes", "Each host's link", "Where each node's time goes"):
        assert marked(page, title) == {f"▶ {one_line}"}
    assert one_line in hover(page, "Where each node's time goes", 0.1, 0.15)


@pytest.mark.long
def test_a_large_job_keeps_its_culprit_in_a_small_page(show, recorded):
    write_pairs("pairs.csv", 300)
    assert stallmap("import", "pairs", "pairs.csv", "--output", "pairs.h5").returncode == 1
    repeat_nodes(recorded("slow_disk"), "raw.h5", 100)
    summary("report", "raw.h5", "--output", "large.h5")
    page = show("large.h5", "pairs.h5")
    assert marked(page, "Bandwidth between the nodes") == {"▶ gpu0007 +1"}
    cells = chart_of(page, "Bandwidth between the nodes").evaluate("c => c.data[0].z")
    assert [at for at, row in enumerate(cells) if max(row) < 30] == [3]
    assert "24 of 300 nodes" in page.inner_text("body")
    assert Path("page.html").stat().st_size < 8e6


def test_it_replaces_only_its_own_page(copy_of, capsys):
    copy_of("io")
    Path("notes.html").write_text("mine")
    for words, cause in (
        (["io.h5", "--output", "notes.html"], "already exists"),
        (["io.h5", "--output", "io.h5", "--force"], "is an HDF5 file"),
        (["io.h5", "--output", "absent/page.html"], "its folder does not exist"),
        (["absent.h5", "--output", "page.html"], "cannot read absent.h5"),
    ):
        assert main(["html", *words]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
    assert Path("notes.html").read_text() == "mine"
    assert [main(["html", "io.h5", "--output", "page.html"]) for _ in range(2)] == [0, 0]
    assert sorted(path.name for path in Path().iterdir()) == ["io.h5", "notes.html", "page.html"]


def test_two_watched_runs_lead_with_the_change_and_no_measurement_is_a_setting():
    subprocess.run([BUILD / "tests/watch_large_job", "first.h5", "4", "1"], check=True)
    for name, seconds in (("a.h5", 0.1), ("b.h5", 0.2)):
        assert stallmap("report", "first.h5", "--output", name).returncode == 0
        with h5py.File(name, "r+") as file:
            file["settings"].attrs["step_seconds"] = seconds
    assert main(["html", "a.h5", "b.h5", "--output", "page.html"]) == 0
    page = Path("page.html").read_text()
    assert "samples/s (+0%). " in page and "The runs differ" not in page


def test_a_trace_draws_no_gain_that_it_cannot_know(show):
    writer = TraceWriter(0, 1, "")
    for step in range(6):
        writer.step(step, step * 0.2, 0.2)
        writer.add(
            "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", step * 0.2, 0.1
        )
        writer.kernel("gemm", step * 0.2 + 0.1, 0.1)
    writer.save("trace.json")
    summary("import", "trace", "trace.json", "--output", "trace.h5")
    page = show("trace.h5")
    assert labels(page, "What a fix would gain", ".legend") == ["Network", "GPU"]
    assert "no prediction for: Storage, CPU prep." in page.locator("body").inner_text()
    assert "rank 0" in chart_of(page, "The steps over time").locator("text").all_text_contents()


def test_no_pass_hides_a_failure(copy_of):
    with h5py.File(copy_of("run"), "r+") as file:
        file["diagnosis/findings/severity"][0] = "fail"
    for files in (["run.h5"], [copy_of("slow_link"), copy_of("meta")]):
        assert main(["html", *files, "--output", "page.html"]) == 0
        assert '<span class="word">Fail</span>' in Path("page.html").read_text()


def test_a_watched_job_shows_its_steps_over_time_by_rank_and_cause(show):
    subprocess.run([BUILD / "tests/watch_large_job", "first.h5", "12", "2"], check=True)
    assert stallmap("report", "first.h5", "--output", "watched.h5").returncode == 0
    page = show("watched.h5")
    assert "Storage on node1 limits this job" in page.locator("body").inner_text()
    assert titles(page)[:3] == ["Where a step goes", "The steps over time", "Where each node's time goes"]
    assert marked(page, "The steps over time") == {"▶ node1, rank 2"}
    assert page.locator('.chart[aria-label="The steps over time"]').count() == 8
    assert "Storage, 8" in hover(page, "The steps over time", 0.3, 0.4)


@pytest.mark.long
def test_under_slurm_hosts_are_grouped_by_leaf_and_changes_have_whole_names(show):
    files = [
        under_slurm(released(name), lambda at: f"leaf{at // 2}") for name in ("validate", "validate-slow-link")
    ]
    page = show(*files)
    assert labels(page, "Bandwidth between the nodes", ".annotation") == ["leaf0", "leaf1"]
    assert {"Links, from host memory: median", "Links, from host memory: slowest"} <= set(
        labels(page, "Before and after", ".ytick")
    )


@pytest.mark.long
def test_the_labels_of_many_long_names_fit_at_any_width(show):
    with h5py.File(released("validate-slow-link"), "r+") as file:
        hosts = [f"node{at}" for at in range(72)]
        for name in ("nodes", "ports", "diagnosis/links"):
            first = columns_of(file[name])
            own = [at for at, host in enumerate(first["host"]) if host == "node0"]
            columns = {key: [values[at] for at in own] * len(hosts) for key, values in first.items()}
            write_table(file, name, columns | {"host": [host for host in hosts for _ in own]})
        pairs = [
            (one, other, rail, 48e9) for one in hosts for other in hosts for rail in range(3) if one != other
        ]
        names = ("source", "target", "rail", "bytes_per_s")
        write_table(file, "diagnosis/pairs", dict(zip(names, zip(*pairs, strict=True), strict=True)))
        file["diagnosis/findings/hosts"][0] = "node2,node3,node71"
        file["diagnosis/findings/switch"][0] = "spine.ib-leaf7.hall2.example"
    path = with_real_names("validate-slow-link.h5")
    page = show(under_slurm(path, lambda at: f"ib-leaf{at // 9}.hall2.example", has_dots=True))
    leaves = [f"spine.ib-leaf{at}.hall2.example" for at in range(8)]
    for width in (1080, 800, 400):
        browsers.resize(page, width)
        assert not browsers.label_faults(page)
        assert labels(page, "Bandwidth between the nodes", ".annotation") == [f"▼ {leaves[7]}", *leaves[:7]]
        for title in ("Bandwidth between the nodes", "Each host's link"):
            assert marked(page, title) >= {f"▶ {HOST}2", f"▶ {HOST}71"}


@pytest.mark.long
@pytest.mark.parametrize(
    "names",
    [
        ("run-slow-gpu", "run-two-nodes"),
        ("validate-slow-gpu", "peer-slow-gpu", "io-slow-node", "collective-on-gpus", "prep"),
        ("gpu-faults", "links", "import-nccl-tests", "import-pairs", "import-pairs"),
    ],
    ids=lambda names: names[0],
)
def test_the_labels_of_every_command_fit_with_long_names(show, names):
    files = [released(name, f"acceptance-of-hall-2-{name}-{at}.h5") for at, name in enumerate(names)]
    page = show(*(with_real_names(file, f"hall2.cluster.example.{HOST}") for file in files))
    browsers.resize(page, 400)
    assert not browsers.label_faults(page)


@pytest.mark.long
@pytest.mark.parametrize("memories", [("host", "gpudirect"), ("gpu",)])
def test_a_sign_off_keeps_the_kinds_of_memory_apart(show, memories):
    with h5py.File(released("validate-slow-link"), "r+") as file, h5py.File(released("links")) as links:
        for name, source in (("diagnosis/links", file), ("diagnosis/rails", links)):
            columns = columns_of(source[name])
            kinds = [memory for memory in memories for _ in columns["memory"]]
            write_table(
                file, name, {key: own * len(memories) for key, own in columns.items()} | {"memory": kinds}
            )
        findings = columns_of(file["diagnosis/findings"])
        addresses = ["0000:1a:00.0"] + [""] * (len(findings["kind"]) - 1)
        write_table(file, "diagnosis/findings", findings | {"pci_address": addresses})
    page = show(with_real_names("validate-slow-link.h5"))
    names = ["GPU memory (NCCL)"] if memories == ("gpu",) else ["host memory", "GPU memory (GPUDirect)"]
    assert page.locator(".gtitle").all_text_contents() == [
        "Rail 0 (mlx5_10:1)" + (f", from {names[0]}" if len(names) == 1 else ""),
        *(f"From {name}" for name in names),
    ]
    rows = page.locator("section:has(h3:text-is('Each rail')) tbody tr").all_inner_texts()
    assert [row.split("\t")[:6] for row in rows] == [
        ["0 (mlx5_10:1)", name, "mpi", "tested", "23.8 MB/s", "5.96 MB/s"] for name in names
    ]
    assert page.locator("td:text-is('0000:1a:00.0')").count() == 1


def test_an_incomplete_sign_off_is_no_pass_and_hides_no_fault():
    def lead(*files):
        assert main(["html", *files, "--output", "page.html"]) == 0
        pattern = r'lead (\w+)">\s*<h1><span class="word">(.*)</span> (.*)</h1>\s*<p>(.*)</p>'
        return re.search(pattern, Path("page.html").read_text()).groups()

    gap = {"kind": "incomplete", "severity": "fail", "text": "No GPU was tested."}
    for name, result in (("validate.h5", "incomplete"), ("validate-slow-link.h5", "fail")):
        with h5py.File(released("validate-slow-link", name), "r+") as file:
            if result == "incomplete":
                file["diagnosis/findings/severity"][:] = "info"
            findings = columns_of(file["diagnosis/findings"])
            write_table(
                file, "diagnosis/findings", {key: [gap.get(key, ""), *own] for key, own in findings.items()}
            )
            file["diagnosis/signoff/result"][0] = result
    incomplete = ("open", "Incomplete", "Some hardware was not tested", gap["text"])
    assert lead("validate.h5") == lead("validate.h5", released("meta")) == incomplete
    _, word, title, text = lead("validate-slow-link.h5")
    assert word == "Fail" and "Slow link: node2" in title and text.startswith("node2")
