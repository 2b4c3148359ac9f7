"""The gpu command and the telemetry. The rates expected here are the stand-ins' model, and no GPU's."""

import json
import math

import pytest
from cluster.nodes import Cluster
from cluster.slurm import Slurm
from gpus import WITH_GPUS, needs_stand_in, on_gpus, summary_on_gpus
from program import PROGRAM, errors, findings, launch, summary
from results_file import attributes, tables, undocumented

simulated = needs_stand_in("nvidia-ml")
GPU = ("gpu", "--time", "5s")


def values(result, probe, key="test"):
    return {row[key]: row["fleet_median"] for row in result["results"] if row["probe"] == probe}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    file = tmp_path_factory.mktemp("gpu") / "r.h5"
    step = ["--flops-per-sample", "1M", "--device-bytes-per-sample", "500K", "--batch-size", "10"]
    return summary_on_gpus("gpu", "--time", "9s", *step, "--output", file, faults="no_gpm@*:1")


def test_host_memory_is_measured_without_a_gpu():
    result = summary("gpu", "--device", "emulated", "--time", "2s", "--output", "r.h5", ranks=3)
    rates = values(result, "host_stream")
    assert list(rates) == ["copy", "scale", "add", "triad"]
    assert all(1e7 < rate < 1e13 for rate in rates.values())
    assert result["text"] == "No GPU was tested, only host memory."
    assert attributes("r.h5", "probes/stream")["status"] == "skipped"
    found = tables("r.h5")
    assert (
        found["probes/host_stream/ranks"].query("test == 'triad'").threads.sum() == found["nodes"].job_cpus[0]
    )


@simulated
@pytest.mark.alone
def test_healthy_gpus_give_the_models_rates(healthy):
    assert [finding["kind"] for finding in healthy["findings"] if finding["kind"] != "not_tested"] == [
        "simulated"
    ]
    assert "no figure below is a measurement" in healthy["printed"]
    assert values(healthy, "stream") == pytest.approx(
        dict.fromkeys(["copy", "scale", "add", "triad"], 500e6), rel=0.1
    )
    assert {row["peak"] for row in healthy["results"] if row["probe"] == "stream"} == {540e6}
    for precision, rate in {"fp64": 0.4e9, "fp32": 0.5e9, "tf32": 1e9, "bf16": 2e9}.items():
        assert values(healthy, f"gemm_{precision}")["sustained"] == pytest.approx(rate, rel=0.1)


@simulated
@pytest.mark.alone
def test_sweeps_show_the_cache_the_sectors_and_the_latency(healthy):
    by_set, by_stride, in_flight = (
        values(healthy, probe, "parameter") for probe in ("working_set", "stride", "in_flight")
    )
    assert by_set[128 << 10] > 2 * by_set[4 << 20]
    assert by_stride[4] == pytest.approx(8 * by_stride[32], rel=0.2)
    assert in_flight[8192] == pytest.approx(8 * in_flight[1024], rel=0.2)
    managed = values(healthy, "managed")
    assert len(managed) == 6
    assert managed["prefetch_streaming"] > 2 * managed["migrate_streaming"]


@simulated
@pytest.mark.alone
def test_roofline_places_the_step(healthy):
    roofline = {row["precision"]: row for row in healthy["roofline"]}
    assert (roofline["bf16"]["step_bound"], roofline["fp64"]["step_bound"]) == ("memory", "compute")
    assert roofline["bf16"]["least_step_seconds"] == pytest.approx(10 * 512e3 / 500e6, rel=0.1)


@simulated
@pytest.mark.alone
def test_telemetry_is_stored_and_what_is_missing_is_not_zero(healthy):
    found = tables(healthy["results_file"])
    first, second = (row for _, row in found["probes/gemm_bf16/telemetry"].iterrows())
    assert first.tensor_activity > 0.1
    assert math.isnan(second.tensor_activity)
    assert 10 < first.power_w <= first.peak_power_w
    assert 10 < first.energy_j / first.seconds < 70
    assert (first.ecc_corrected, first.nvlinks_up, first.pcie_width, first.sm_clock_hz) == (0, 2, 16, 1e9)
    assert "managed_oversubscribed" not in str(list(found))
    assert not undocumented(healthy["results_file"])
    assert summary("report", healthy["results_file"])["results"] == healthy["results"]


@simulated
@pytest.mark.alone
def test_each_fault_is_named_with_its_evidence():
    faults = "throttle=0.6@*:0 ecc_uncorrected@*:1 nvlink_errors@*:1 pcie_width@*:1 mig@*:2 gpu_lost@*:3"
    result = summary_on_gpus(*GPU, "--output", "r.h5", gpus=5, ranks=4, faults=faults, status=1)
    uuids = list(tables("r.h5")["ranks"].gpu_uuid)
    named = {
        (finding["kind"], uuids.index(finding["device"]))
        for finding in result["findings"]
        if finding["device"] in uuids
    }
    assert named == {
        ("slow_gpu", 0),
        ("gpu_throttled", 0),
        ("ecc_errors", 1),
        ("nvlink_errors", 1),
        ("narrow_pcie", 1),
        ("mig", 2),
        ("gpu_lost", 3),
    }
    assert "SM clock was 600 MHz" in findings(result, "slow_gpu")[0]["text"]
    assert "hw_thermal" in findings(result, "slow_gpu")[0]["text"]
    assert any("had no rank" in finding["text"] for finding in findings(result, "not_tested"))
    assert {row["peak"] for row in result["results"] if row["device"] == uuids[2]} == {None}


@simulated
@pytest.mark.parametrize(
    ("fault", "message"),
    [("flip_kernel", "wrong data"), ("flip_gemm=3", "wrong data"), ("hang=8", "timed out waiting for the GPU")],
)
def test_a_gpu_that_goes_wrong_fails_the_run(fault, message):
    done = on_gpus(*GPU, "--timeout", "3s", "--output", "r.h5", faults=f"{fault}@*:1")
    assert done.returncode == 3
    assert "(rank 1)" in errors(done)[0]
    assert message in errors(done)[0]
    assert attributes("r.h5")["status"] == "failed"


@simulated
def test_missing_nvml_and_page_migration_are_reported():
    result = summary_on_gpus(*GPU, "--output", "r.h5", ranks=1, gpus=1, faults="no_nvml no_concurrent_managed")
    assert "differ in version" in findings(result, "no_telemetry")[0]["text"]
    assert attributes("r.h5", "probes/managed")["status"] == "skipped"


@simulated
def test_oversubscription_is_checked_before_anything_runs():
    done = on_gpus(*GPU, "--oversubscribe-managed", faults="no_concurrent_managed")
    assert done.returncode == 2
    assert "measuring" not in done.stderr


@simulated
@pytest.mark.parametrize(
    ("flops", "moved", "bound", "seconds"),
    [("20M", "400K", "arithmetic", 0.04), pytest.param("1M", "5M", "memory", 0.042, marks=pytest.mark.long)],
)
@pytest.mark.alone
def test_run_measures_g_for_fixed_work_and_says_what_binds_it(photos, flops, moved, bound, seconds):
    work = ["--flops-per-sample", flops, "--device-bytes-per-sample", moved, "--batch-size", "4"]
    result = summary_on_gpus("run", *work, "--data", photos, "--prep", "none", "--time", "4s", ranks=1)
    assert not result["gpu_rate_is_input"]
    assert result["workload"]["step_seconds"] == pytest.approx(seconds, rel=0.25)
    if result["verdict"]["limiter"] == "gpu":
        assert result["gpu_bound"] == bound
    share = (
        attributes(result["results_file"], "probes/gpu")["memory_seconds"] / result["workload"]["step_seconds"]
    )
    assert (share > 0.5) == (bound == "memory")


def test_fixed_work_needs_a_gpu_or_a_step_time():
    work = [
        "run",
        "--dry-run",
        "--device",
        "emulated",
        "--flops-per-sample",
        "1e9",
        "--device-bytes-per-sample",
        "1M",
    ]
    assert "give --step-time" in errors(launch([PROGRAM, *work]))[0]
    assert summary(*work, "--step-time", "7ms")["workload"]["step_seconds"] == 0.007


@pytest.fixture(scope="module")
def slurm():
    with Cluster(2) as cluster:
        yield Slurm(cluster, gpus_per_node=4)


@simulated
@pytest.mark.parametrize(
    "binding",
    [
        "--gpus-per-node=4",
        "--gpus-per-task=1",
        "--gpus-per-node=4 --gpu-bind=none",
        "--gpus-per-node=4 --gpu-bind=closest",
        "--gpus-per-node=4 --gpu-bind=single:1",
        "--gpus-per-node=4 --gpu-bind=map_gpu:3,1,2,0",
        "--gpus-per-node=4 --gpu-bind=mask_gpu:0x3,0xc,0x3,0xc",
    ],
)
def test_every_rank_gets_its_own_gpu_under_slurm(slurm, binding):
    srun = ["srun", "--mpi=pmix", "-N2", "-n8", "--ntasks-per-node=4", *binding.split()]
    done = launch(slurm.command(*srun, WITH_GPUS, 4, PROGRAM, "gpu", "--dry-run", "--json", "-"))
    # A dry run opens the GPUs, and refuses ranks that share one.
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["device"] == "simulated"
