"""`stallmap check` at levels 2 and 3, and --expect."""

import time
from pathlib import Path

import made_capture
import pytest
from checks import check, found, run_check
from gpus import needs_stand_in
from made_capture import WIDTH, address
from results_file import tables, undocumented

pytestmark = needs_stand_in("cublas")
GPUS = ["0000:1a:00.0", "0000:25:00.0", "0000:30:00.0", "0000:3b:00.0"]
BRIEF = ["--level=2", "--time=12s"]


@pytest.mark.alone
def test_each_fault_is_put_on_its_own_gpu_and_a_busy_gpu_is_left_alone():
    faults = "slow@*:1 flip_gemm=3@*:2 busy@*:4"
    result = check(*BRIEF, "--output=r.h5", gpus=5, faults=faults, status=1)
    assert found(result) == [("slow_gpu", GPUS[1]), ("wrong_data", GPUS[2])]
    loads = tables("r.h5")["probes/load/gpus"].sort_values("pci_address")
    assert list(loads.outcome) == ["tested", "tested", "failed", "tested", "left_alone"]
    assert not undocumented("r.h5")


@pytest.mark.long
def test_eight_unequal_gpus_pass_within_a_minute_and_their_rates_become_the_standard():
    result = check("--level=2", "--write-expect=nodes.conf", gpus=8)
    assert (found(result, "warn"), result["check"]["gpus"]) == ([], 8)
    assert result["elapsed_seconds"] < 60
    assert "gemm_fp8 = " in Path("nodes.conf").read_text()
    # Against each other, GPUs that are all slow would pass.
    result = check("--level=2", "--expect=nodes.conf", gpus=8, faults="slow_gemm=0.6", status=1)
    assert [kind for kind, _ in found(result)] == ["below_expected"] * 8


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("hang=5@*:1", "gpu_hung"),
        ("hang_copy=2@*:1", "gpu_hung"),
        ("sticky=5@*:1", "ecc_errors"),
        ("flip_kernel=2@*:1", "wrong_data"),
        ("xid=48@*:1", "xid"),
        ("slow_peer=0.4@*:1", "slow_gpu"),
        ("pcie_width=4@*:1", "narrow_pcie"),
    ],
)
def test_a_fault_under_load_names_its_gpu_in_time(fault, kind):
    began = time.monotonic()
    result = check("--level=2", "--time=16s", "--timeout=3s", faults=fault, status=1)
    assert found(result) == [(kind, GPUS[1])]
    assert time.monotonic() - began < 45


@pytest.mark.long
def test_only_level_3_reaches_a_bad_cell_high_in_the_memory():
    options = {"gpus": 2, "faults": "bad_memory=0.7@*:1"}
    check(*BRIEF, **options)
    assert found(check("--level=3", "--time=25s", status=1, **options)) == [("wrong_data", GPUS[1])]
    result = check("--level=3", "--time=25s", "--output=r.h5", gpus=2)
    assert found(result, "warn") == []
    assert not undocumented("r.h5")


@pytest.mark.long
def test_an_epilog_loads_only_the_gpus_of_its_job():
    result = check(*BRIEF, faults="slow@*:0", CUDA_VISIBLE_DEVICES="2,3")
    assert result["text"].startswith("PASS: 2 of 4 GPUs")


def test_to_load_no_gpu_is_no_pass():
    assert check("--level=3", status=2, faults="busy")["text"].startswith("INCOMPLETE: No GPU was loaded")


@pytest.mark.long
def test_slow_gpus_fail_even_if_they_are_most():
    result = check(*BRIEF, faults=" ".join(f"slow_gemm=0.6@*:{gpu}" for gpu in (0, 1, 3)), status=1)
    assert found(result) == [("slow_gpu", GPUS[gpu]) for gpu in (0, 1, 3)]


@pytest.mark.long
def test_both_ends_of_a_wrong_copy_are_suspected():
    result = check(*BRIEF, faults="flip_peer@*:2", status=1)
    suspects = [gpu for gpu in result["gpu_inventory"] if gpu["faults"]]
    assert [gpu["faults"] for gpu in suspects] == ["wrong_data (suspected)"] * 2
    assert GPUS[2] in [gpu["pci_address"] for gpu in suspects]
    assert all(gpu["serial"] in result["check"]["reason"] for gpu in suspects)


def test_a_node_meets_what_was_written_from_it_and_fails_with_less():
    check("--write-expect=nodes.conf", like=made_capture.write())
    assert found(check("--expect=nodes.conf", like=made_capture.write()), "warn") == []
    for options, reason in [
        ({"like": made_capture.write(gpus=3, path="a.xml")}, "missing_hardware gpus 3 of 4"),
        ({"gpus": 0}, "missing_hardware gpus 0 of 4"),
        (
            {"like": made_capture.write({WIDTH: "8x"}, path="b.xml")},
            f"missing_hardware GPU {address(0)} (serial 165990) pcie_lanes 8 of 16; ",
        ),
        (
            {"like": made_capture.write(own={"fb_memory_usage/total": "65000 MiB"}, path="c.xml")},
            f"missing_hardware GPU {address(2)} (serial 165992) gpu_memory_gib 63 of 80",
        ),
    ]:
        assert check("--expect=nodes.conf", status=1, **options)["check"]["reason"].startswith(reason)


def test_a_node_that_fails_writes_no_standard():
    done = run_check("--write-expect=nodes.conf", faults="remap_pending@*:1")
    assert done.returncode == 1
    assert "nodes that passed" in done.stderr
    assert not Path("nodes.conf").exists()


def test_one_file_holds_several_models():
    Path("nodes.conf").write_text(
        "big:\n  gpu_model: B200\n  gpus: 8\n"
        "small:\n  gpu_model: h100\n  gpus: 4\n  gpu_memory: 85GB\n  driver: 580\n  ports: [0x400, 0x100]\n"
    )
    assert not found(check("--expect=nodes.conf", like=made_capture.write()), "warn")
    check("--expect=nodes.conf", like=made_capture.write(made_capture.BLACKWELL), status=1)
    other = check("--expect=nodes.conf", like=made_capture.write(made_capture.CARD))
    assert found(other, "warn") == [("unknown_model", "")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gpu = 8", "gpus"),
        ("link_rate = 400G", "45 GB/s"),
        ("link_rate = 400 Gb/s", "in bytes"),
        ("gpu_memory = 80", "80G"),
        ("memory = 2048000", "units"),
        ("ports = eight", "8x400"),
        ("# nothing", "expects nothing"),
    ],
)
def test_a_doubtful_line_is_refused_with_the_right_form(line, message):
    Path("nodes.conf").write_text(line + "\n")
    done = run_check("--expect=nodes.conf")
    assert done.returncode == 2
    assert message in done.stderr
