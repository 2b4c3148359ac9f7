"""`stallmap check` at level 1: what the driver, sysfs and the kernel's log say."""

import time
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import made_capture
import made_sysfs
import pytest
from checks import check, found, run_check
from gpus import needs_stand_in
from made_capture import BLACKWELL, CARD, GRACE, WIDTH, address
from program import launch, stallmap, summary
from results_file import tables, undocumented
from samples import sample

pytestmark = needs_stand_in("nvidia-ml")
THIRD = address(2)
HW_SLOWDOWN = "clocks_event_reasons/clocks_event_reason_hw_slowdown"


def test_a_sound_node_gets_one_line_and_no_file_and_cuda_is_not_started():
    done = run_check(gpus=8, faults="crash_cuda")
    assert (done.returncode, done.stderr, done.stdout.count("\n")) == (0, "", 1)
    assert done.stdout.startswith("PASS: 8 GPUs")
    assert not list(Path().iterdir())
    assert run_check("--level=2", gpus=1, faults="crash_cuda").stdout.startswith("FAIL: gpu_error")


@pytest.mark.parametrize("model", ["a100", "b200", "gb200", "gb300", "h100", "l40s", "t4"])
def test_a_real_node_passes_and_fails_once_it_is_made_sick(model):
    capture = ElementTree.parse(path := sample(f"nvidia-smi/{model}.xml"))
    gpus = capture.findall("gpu")
    result = check(like=path)
    assert {kind for kind, _ in found(result, "warn")} <= {"persistence_off"}
    assert [(row["serial"], row["uuid"], row["vbios"]) for row in result["gpu_inventory"]] == [
        tuple(map(gpu.findtext, ("serial", "uuid", "vbios_version"))) for gpu in gpus
    ]
    made_capture.edit(gpus[-1], {"ecc_errors/volatile/dram_uncorrectable": "2"})
    capture.write("sick.xml")
    sick = gpus[-1].findtext("pci/pci_bus_id")[4:].lower()
    done = run_check(like="sick.xml")
    assert done.returncode == 1
    assert done.stdout.startswith(f"FAIL: ecc_errors GPU {sick} ")


@pytest.mark.parametrize(
    ("own", "kind"),
    [
        ({"remapped_rows/remapped_row_pending": "Yes"}, "remap_pending"),
        ({"remapped_rows/remapped_row_failure": "Yes"}, "remap_failed"),
        ({"remapped_rows/remapped_row_unc": "600"}, "remapped_rows"),
        ({"retired_pages/pending_retirement": "Yes"}, "retirement_pending"),
        ({"retired_pages/multiple_single_bit_retirement/retired_count": "63"}, "retired_pages"),
        ({"ecc_errors/volatile/sram_uncorrectable_parity": "1"}, "ecc_errors"),
        ({"ecc_errors/aggregate/sram_threshold_exceeded": "Yes"}, "sram_errors"),
        ({"gpu_recovery_action": "Reset"}, "recovery_action"),
        ({"fabric/state": "In Progress"}, "fabric_manager"),
        ({"fabric/health/bandwidth": "Degraded"}, "fabric_degraded"),
        ({HW_SLOWDOWN: "Active"}, "gpu_throttled"),
        ({WIDTH: "8x"}, "narrow_pcie"),
        ({WIDTH: "8x", "gpu_virtualization_mode/virtualization_mode": "Pass-Through"}, "narrow_pcie"),
    ],
)
def test_what_the_driver_knows_fails_that_gpu(own, kind):
    result = check(like=made_capture.write(own=own), status=1)
    assert found(result) == [(kind, THIRD)]
    assert result["check"]["reason"].startswith(f"{kind} GPU {THIRD} (serial 165992)")


@pytest.mark.parametrize(
    ("every", "fault", "severity", "kind"),
    [
        ({}, "nvlinks_down=1", "fail", "nvlink_down"),
        (BLACKWELL, "nvlinks_down=2", "fail", "nvlink_down"),
        (GRACE, "c2c_down", "fail", "c2c_down"),
        ({}, "bad_inforom", "fail", "bad_inforom"),
        ({}, "gpu_lost=0", "fail", "gpu_lost"),
        (BLACKWELL, "nvlink_ber", "warn", "nvlink_errors"),
        ({}, "nvlink_errors", "warn", "nvlink_errors"),
        ({}, "ecc", "warn", "ecc_errors"),
    ],
)
def test_what_no_capture_holds_is_found_too(every, fault, severity, kind):
    result = check(like=made_capture.write(every), faults=f"{fault}@*:2", status=int(severity == "fail"))
    assert [name for name, _ in found(result, severity)] == [kind]
    assert fault == "gpu_lost=0" or found(result, severity) == [(kind, THIRD)]


def test_most_gpus_can_be_narrow_and_no_kind_of_fault_hides_another():
    like = made_capture.write({WIDTH: "8x"}, own={WIDTH: "16x", "remapped_rows/remapped_row_failure": "Yes"})
    result = check(like=like, status=1)
    assert found(result) == [*(("narrow_pcie", address(gpu)) for gpu in (0, 1, 3)), ("remap_failed", THIRD)]
    assert result["check"]["reason"].split("; ")[1].startswith("remap_failed")


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({"gpus": 7}, {"missing_gpu"}),
        ({"every": {"gpu_power_readings/current_power_limit": "200.00 W"}}, {"power_capped"}),
        ({"every": {"gpu_power_readings/current_power_limit": "500.00 W"}}, set()),
        ({"own": {"fb_memory_usage/total": "40000 MiB"}}, {"less_memory"}),
        ({"every": GRACE | {"fabric/clusterUuid": "1"}, "own": {"fabric/cliqueId": "3"}}, {"split_fabric"}),
    ],
)
def test_an_odd_board_gets_a_warning(options, kinds):
    assert {kind for kind, _ in found(check(like=made_capture.write(**options)), "warn")} == kinds


def test_links_that_are_down_on_every_gpu_fail_against_the_model():
    result = check(like=made_capture.write(), faults="nvlinks_down=2", status=1)
    assert found(result) == [("nvlink_down", address(gpu)) for gpu in range(4)]
    assert result["check"]["reason"].endswith("nvlinks 16 of 18; 1 more")


@pytest.mark.parametrize(
    ("every", "own"),
    [
        (BLACKWELL, {}),  # its links sleep
        (GRACE | {WIDTH: "1x"}, {}),
        (CARD, {WIDTH: "8x"}),  # its slot may have no more
        ({}, {"mig_mode/current_mig": "Enabled"}),
        ({}, {"processes/process_info/pid": "77"}),
        ({}, {"remapped_rows/remapped_row_unc": "1", "ecc_errors/aggregate/dram_uncorrectable": "1"}),
    ],
)
def test_a_sound_gpu_that_looks_odd_gets_no_warning(every, own):
    assert found(check(like=made_capture.write(every, own=own)), "warn") == []


@pytest.mark.parametrize(("fault", "kind"), [("hang_nvml@*:2", "gpu_hung"), ("hang_nvml", "driver_hung")])
def test_a_hang_fails_in_time(fault, kind):
    began = time.monotonic()
    result = check("--timeout=1s", like=made_capture.write(), faults=fault, status=1)
    assert time.monotonic() - began < 20
    assert found(result) == [(kind, THIRD if kind == "gpu_hung" else "")]


def test_the_files_that_are_asked_for_name_the_gpu_for_a_ticket():
    like = made_capture.write(own={"gpu_recovery_action": "Reboot"})
    result = check("--output=r.h5", "--prometheus=r.prom", "--verbose", like=like, status=1)
    assert summary("report", "r.h5")["findings"] == result["findings"]
    assert 'level="1"} 0\n' in Path("r.prom").read_text()
    assert not undocumented("r.h5")
    assert list(tables("r.h5")["diagnosis/gpu_inventory"].faults) == ["", "", "recovery_action", ""]
    page = pytest.importorskip("stallmap.page").render(["r.h5"])
    for text in (result["printed"], stallmap("report", "r.h5", "--markdown", "-").stdout, page):
        for fact in ("165992", "GPU-00000002-", "96.00.00.00.01", THIRD):
            assert fact in text


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--level=4"], "--level"), (["--level=2", "--time=1s"], "too short"), (["--expect=none"], "none")],
)
def test_bad_usage_is_not_a_failed_node(words, message):
    done = run_check(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.fixture
def node(make_cluster, tmp_path):
    """A node whose sysfs the test makes, and `check` there."""
    cluster, tree = make_cluster(1), made_sysfs.Sysfs(tmp_path / "sys")
    tree.mount(cluster, 0)
    return tree, partial(check, around=partial(cluster.on_node, 0)), cluster


def test_a_card_is_judged_by_its_slot_but_not_in_a_virtual_machine(node):
    tree, check_there, _ = node
    for gpu in range(3):
        tree.pcie(tree.gpu(gpu), lanes=8 if gpu else 16, slot_lanes=8 if gpu == 1 else 16)
    cards = CARD | {WIDTH: "8x"}
    like = made_capture.write(cards | {"performance_state": "P0"}, gpus=3)
    tree.pcie(address(0), lanes=8, slot_lanes=8)
    assert found(check_there(like=like, status=1)) == [("narrow_pcie", THIRD)]
    guest = made_capture.write(cards | {"gpu_virtualization_mode/virtualization_mode": "Pass-Through"}, gpus=3)
    assert found(check_there(like=guest), "warn") == []


def test_gpus_on_the_bus_need_their_driver(node):
    tree, check_there, _ = node
    tree.gpu(0, driver="nouveau")
    assert [kind for kind, _ in found(check_there(gpus=0, status=1))] == ["no_driver"]


def test_gpus_that_cannot_be_asked_have_not_passed(node):
    tree, check_there, _ = node
    tree.gpu(0)
    assert check_there(gpus=0, status=2)["check"]["result"] == "incomplete"


def test_compute_ports_are_judged_and_others_are_not(node):
    tree, check_there, _ = node
    made_sysfs.b200(tree, with_gpus=False)
    assert found(check_there(gpus=0), "warn") == []
    tree.set("mlx5_7", {"rate": "200 Gb/sec"})
    tree.set("mlx5_8", {"counters/link_downed": 4000, "counters/symbol_error": 10**7})
    result = check_there("--nics=" + ",".join(f"mlx5_{n}" for n in (4, 5, 7, 8, 9, 99)), gpus=0, status=1)
    assert sorted((f["severity"], f["kind"], f["device"]) for f in result["findings"]) == [
        ("fail", "port_down", "mlx5_5:1"),
        ("fail", "port_down", "mlx5_99"),
        ("fail", "slow_port", "mlx5_7:1"),
        ("warn", "link_errors", "mlx5_8:1"),
        ("warn", "link_flapped", "mlx5_8:1"),
    ]


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"state": "1: DOWN", "sm_lid": "0x0", "rate": "10 Gb/sec"}, "port_down"),
        ({"rate": "200 Gb/sec"}, "slow_port"),
    ],
)
def test_a_port_beside_a_gpu_is_judged_without_being_named(node, files, kind):
    tree, check_there, _ = node
    for gpu in range(4):
        tree.gpu(gpu)
    cards = [tree.port(f"mlx5_{gpu}", gpu) for gpu in range(4)]
    tree.port("mlx5_4", gbit=10, sm_lid=0, state="1: DOWN")
    assert found(check_there(like=made_capture.write()), "warn") == []
    tree.set("mlx5_1", files)
    tree.pcie(cards[3], lanes=8, slot_lanes=16)
    assert found(check_there(like=made_capture.write(), status=1)) == [
        ("narrow_pcie", cards[3]),
        (kind, cards[1]),
    ]


def test_a_fatal_xid_fails_until_it_is_old_or_recovered_and_a_jobs_own_does_not(node):
    _, check_there, cluster = node
    log = Path("kmsg").resolve()
    log.touch()
    assert launch(cluster.on_node(0, "mount", "--bind", log, "/dev/kmsg")).returncode == 0
    like, stamp = made_capture.write(), int((time.monotonic() - 20) * 1e6)

    def add(*lines):
        log.write_text(log.read_text() + "".join(f"4,1,{stamp},-;{line}\n" for line in lines))

    add("NVRM: Xid (PCI:0000:10:00): 31, pid=7, name=python", "NVRM: Xid (PCI:0000:11:00): 145, RLW Nonfatal")
    assert found(check_there(like=like), "warn") == [("xid", address(1))]
    add("NVRM: Xid (PCI:0000:12:00): 119, pid=8, name=nvidia-smi, Timeout")
    assert check_there(like=like, status=1)["check"]["reason"] == f"xid GPU {THIRD} (serial 165992) 119"
    assert found(check_there("--since=5s", like=like), "warn") == [("xid", THIRD)]
    add("NVRM: Xid (PCI:0000:12:00): 154, GPU recovery action changed from 0x3 (Drain P2P) to 0x0 (None)")
    check_there(like=like, status=1)
    add("NVRM: Xid (PCI:0000:12:00): 154, GPU recovery action changed from 0x1 (GPU Reset) to 0x0 (None)")
    check_there(like=like)
    add("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30")
    assert found(check_there(like=like, status=1)) == [("sxid", "0000:05:00.0")]
