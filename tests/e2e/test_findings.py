"""Findings are data: scripts can act on their fields alone, and the lines that were drawn are stored."""

import pytest
from answers import FOLDER
from findings import flaws
from program import stallmap, summary
from results_file import attributes, tables


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.h5")), ids=lambda path: path.name)
def test_no_finding_is_left_with_default_fields(path):
    host_of = tables(path).get("ranks", {}).get("host")
    for finding in summary("report", path)["findings"]:
        assert flaws(finding) == []
        assert {host_of[rank] for rank in finding["ranks"]} <= set(finding["hosts"])


def test_default_fields_are_noticed():
    found = summary("report", FOLDER / "schema-1-io-slow-node.h5")["findings"]
    slow = next(finding for finding in found if finding["kind"] == "slow_storage")
    assert (slow["part"], slow["scope"]) == ("storage", "host")
    assert f"{slow['figures']['of_typical_ratio']:.0%} of the median" in slow["text"]
    assert len(flaws(slow | {"part": "measurement", "scope": "job", "figures": {}})) == 3


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("collective", {"slow_group", "nic_in_use"}),
        ("gpu", {"gpu_warn", "brief_throttle"}),
        ("io", {"slow_node", "most_holes"}),
        ("meta", {"slow_node", "least_seconds"}),
        ("peer", {"slow_pair", "least_pairs_for_gpu", "brief_throttle"}),
        ("prep", {"slow_host", "least_cpu_use", "unlike_samples"}),
        ("run", {"slow_host", "unlike_samples"}),
    ],
)
def test_the_thresholds_are_stored(command, names):
    assert stallmap("report", FOLDER / f"schema-1-{command}.h5", "--output", "again.h5").returncode == 0
    assert names <= set(attributes("again.h5", "diagnosis/thresholds"))
