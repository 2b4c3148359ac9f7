"""s3://, against a real server. What is in the store is put there, and checked, by boto3."""

import os
import tarfile
from io import BytesIO
from pathlib import Path

import pytest
from object_store import KEY, READER, SECRET, ObjectStore, free_ports
from program import LIGHT, errors, findings, stallmap, summary
from pytorch import TRAIN, python, table, watched
from shards import WRITERS, checked_samples


@pytest.fixture(scope="module")
def server():
    with ObjectStore() as store:
        yield store


@pytest.fixture(autouse=True)
def store(server, monkeypatch):
    for name in os.environ:
        if name.startswith(("AWS_", "S3_")):
            monkeypatch.delenv(name)
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture(scope="module")
def pictures(server, photos):
    return server.put_folder(photos, "pictures")


def refusal(*words, status=2):
    done = stallmap(*words)
    assert done.returncode == status, done.stderr
    assert SECRET not in done.stdout + done.stderr and KEY not in done.stdout + done.stderr
    return errors(done)[0]


def test_a_small_object_takes_one_request_on_a_kept_connection_and_no_secret_is_stored(pictures, photos):
    done = stallmap(
        "run", *LIGHT, "--data", pictures, "--time", "4s", "--output", "r.h5", "--json", "r.json", ranks=2
    )
    assert done.returncode == 0, done.stderr
    result = summary("report", "r.h5")
    assert (result["workload"]["samples"], result["workload"]["prep"]) == (48, "image")
    reads = table("probes/fetch/ranks", "r.h5")
    mean = sum(path.stat().st_size for path in photos.rglob("*.jpg")) / 48
    assert (reads["file_bytes"] / reads["files"]).tolist() == pytest.approx([mean] * 2, rel=0.05)
    assert (reads["requests"] - reads["files"]).between(0, 8).all() and (reads["connections"] <= 8).all()
    assert findings(result, "store_requests") and not findings(result, "store_retries")

    everything = Path("r.h5").read_bytes() + Path("r.json").read_bytes() + (done.stdout + done.stderr).encode()
    assert SECRET.encode() not in everything and KEY.encode() not in everything


def test_every_page_and_every_odd_name_is_listed_and_read(store):
    names = [f"{folder}/{number}.wav" for folder in ("a", "b c") for number in range(520)]
    names += ["ü+%20&=?#<'.wav", "x~*(1);,.wav"]
    for name in [*names, ".hidden/x.wav", "labels.csv"]:
        store.put(f"many things/{name}", name.encode())
    store.put("many things too/other.wav", b"x")
    result = summary("run", "--data", "s3://data/many things", "--dry-run")
    assert (result["workload"]["samples"], result["workload"]["samples_counted"]) == (len(names), True)
    for name in names[-2:]:
        store.put(f"odd/{name}", name.encode())
    result = summary("prep", "--data", "s3://data/odd/", "--time", "1s")
    assert result["workload"]["samples"] == 2 and not findings(result, "skipped_files")


@pytest.mark.parametrize("kind", ["parquet images", "tar.zst", "hdf5 gzip", "megatron", "npz compressed"])
def test_shards_are_read_from_a_store_as_from_a_folder(store, kind):
    expected = WRITERS[kind](Path("set"))
    assert checked_samples(store.put_folder("set", kind), expected) == len(expected)


def test_a_large_object_is_read_whole_in_parts(store):
    content = os.urandom(21 << 20)
    store.put("large/one.bin", content)
    Path("expected").write_bytes(content)
    Path("same.py").write_text(
        "def check(data):\n    assert data == open('expected', 'rb').read()\n    return b'x'\n"
    )
    summary("prep", "--data", "s3://data/large", "--prep", "python:same:check", "--time", "2s")


def test_each_wrong_setting_is_named(store, pictures, monkeypatch):
    def problem(data=pictures, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return refusal("prep", "--data", data, "--time", "1s", "--force", "--output", "r.h5")

    assert "secret key is wrong" in problem(AWS_SECRET_ACCESS_KEY="other")
    assert "does not know the key" in problem(AWS_ACCESS_KEY_ID="other")
    assert "no keys were found" in problem(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    assert "only one of" in problem(AWS_ACCESS_KEY_ID="")
    assert "has no bucket absent" in problem("s3://absent/x")
    assert "is empty" in problem("s3://data/nothing")
    assert "is one object" in problem("s3://data/up")
    assert "is not trusted" in problem(AWS_ENDPOINT_URL=store.secure_endpoint)
    assert "cannot reach" in problem(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_ports(1)[0]}")
    assert "needs https" in problem(AWS_ENDPOINT_URL=store.secure_endpoint.replace("https", "http"))
    assert "must be https://HOST" in problem(AWS_ENDPOINT_URL=store.endpoint.removeprefix("http://"))
    assert "nothing says where" in problem(AWS_ENDPOINT_URL="")
    assert "has such a profile" in problem(AWS_PROFILE="absent")
    assert "must hold no keys" in problem(AWS_ENDPOINT_URL=store.endpoint.replace("//", f"//{KEY}:{SECRET}@"))
    assert "must hold no keys" in problem(f"s3://{KEY}:{SECRET}@data/pictures")
    assert "give a folder, or s3://" in problem("gs://data/pictures")
    assert not any(SECRET.encode() in path.read_bytes() for path in Path().iterdir())


@pytest.mark.parametrize("encoding, line_end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_profile_gives_the_keys_the_address_and_the_certificate(
    store, pictures, monkeypatch, encoding, line_end
):
    config = f"""[default]\nregion = x\n# a comment\n[profile  lab]\nregion=us-east-1\nservices = own
ca_bundle = {store.certificate}\n\n[services own]\ns3 =\n  endpoint_url = {store.secure_endpoint}/\n"""
    Path("config").write_text(config, encoding, newline=line_end)
    keys = f"[lab]\nAWS_ACCESS_KEY_ID = {KEY} \naws_secret_access_key={SECRET}"
    Path("keys").write_text(keys, encoding, newline=line_end)
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name, value in {"PROFILE": "lab", "CONFIG_FILE": "config", "SHARED_CREDENTIALS_FILE": "keys"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    assert summary("run", "--data", pictures, "--dry-run")["workload"]["samples"] == 48


def test_io_writes_and_checks_its_own_objects_and_touches_no_other(store, monkeypatch):
    words = ["io", "-F", "-b", "10M", "-t", "5M", "-o", "s3://data/io/test"]
    result = summary(*words, "-w", "-r", "-R", "-C", "-i", 2, "--threads", 2, ranks=2)
    assert (result["write"]["bytes"], result["read"]["bytes"]) == (40 << 20, 40 << 20)
    assert (store.keys("io/"), store.uploads()) == ([], [])
    summary(*words, "-w", "-k", "-G", 7)
    summary("io", "-F", "-b", "10M", "-t", "5M", "-o", "local", "-w", "-k", "-G", 7)
    assert store.get("io/test.00000000") == Path("local.00000000").read_bytes()
    store.put("io/theirs", b"precious" * 1024)
    assert "exists" in refusal("io", "-w", "--force", "-o", "s3://data/io/theirs")
    assert summary("io", "-r", "-o", "s3://data/io/theirs")["read"]["bytes"] == 8192
    assert store.get("io/theirs") == b"precious" * 1024
    assert "parts of 5M" in refusal("io", "-w", "-b", "2M", "-t", "1M", "-o", "s3://data/io/new")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER)
    assert "access denied" in refusal("io", "-w", "-o", "s3://data/io/new")


def test_a_busy_store_and_broken_connections_are_ridden_out_and_counted(store, monkeypatch):
    words = ["io", "-w", "-r", "-R", "-b", "40M", "-t", "5M", "-o", "s3://data/shaky/test"]
    with store.front("--busy-every", 5, "--break-every", 7) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        counts = [finding["figures"] for finding in findings(summary(*words), "store_retries")]
    assert len(counts) == 2
    assert all(one["requests"] == 8 and one["busy_retries"] > 0 < one["broken_retries"] for one in counts)
    assert store.keys("shaky/") == []
    with store.front("--busy-every", 1) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "3")
        assert "503 SlowDown, on the last of 3 tries" in refusal(*words, status=3)


def test_dataset_fills_an_empty_prefix_and_resumes(store):
    words = ["dataset", "--format", "tar", "--files", 4, "--samples-per-file", 5, "--data", "s3://data/made"]
    assert summary(*words, ranks=2)["dataset"]["files"] == 4
    assert len(tarfile.open(fileobj=BytesIO(store.get("made/00000003.tar"))).getnames()) == 5
    store.client.delete_object(Bucket="data", Key="made/00000001.tar")
    assert "only 3 of its 4" in refusal("prep", "--data", "s3://data/made")
    resumed = summary(*words)["dataset"]
    assert (resumed["files"], resumed["kept_files"]) == (1, 3)
    store.put("theirs/x", b"x")
    assert "is not empty" in refusal("dataset", "--data", "s3://data/theirs")
    summary("dataset", "--files", 1, "--sample-size", "70M", "--data", "s3://data/in-parts")
    summary("dataset", "--files", 1, "--sample-size", "70M", "--data", "local")
    assert store.get("in-parts/00000000.bin") == Path("local/00000000.bin").read_bytes()


@pytest.mark.parametrize("place", ["s3://data/saved", "folder"])
def test_a_checkpoint_is_restored_and_nothing_is_left(store, place):
    store.put("saved/theirs", b"x")
    words = ["--checkpoint-size", "2M", "--checkpoint-every", 40, "--checkpoint-dir", place, "--output", "r.h5"]
    cost = summary("run", *LIGHT, *words, "--time", "5s", ranks=2)["checkpoint"]
    rows = table("probes/checkpoint/restores", "r.h5")
    assert (
        rows["read_bytes"].between(1, 1 << 20).all() and ((rows["requests"] > 0) == (place != "folder")).all()
    )
    assert cost["restore_seconds"] == pytest.approx((rows["seconds"] * (1 << 20) / rows["read_bytes"]).max())
    assert (store.keys("saved/"), store.uploads(), Path("folder").exists()) == (["saved/theirs"], [], False)


@pytest.mark.long
@pytest.mark.parametrize(
    "fault, bound, advice",
    [
        (["--latency", 0.08], "latency", "more requests in flight"),
        (["--bandwidth", 2e6], "bandwidth", "more bandwidth"),
        (["--requests", 40], "request_rate", "larger shards"),
    ],
)
def test_the_remedy_is_for_what_limits_the_store(store, pictures, monkeypatch, fault, bound, advice):
    with store.front(*fault) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        result = summary("run", *LIGHT, "--data", pictures, "--read-threads", 3, "--time", "15s")
    assert (result["verdict"]["limiter"], result["verdict"]["property"]) == ("storage", bound)
    assert advice in result["remedies"][0]["text"]


@pytest.mark.long
@pytest.mark.parametrize("client", ["boto3", "arrow"])
def test_watch_charges_a_real_loaders_requests_to_storage(store, pictures, monkeypatch, client):
    with store.front("--latency", 0.1) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        _, result = watched(python(), TRAIN, "--data", pictures, "--client", client, "--steps", 40)
    assert result["verdict"]["limiter"] == "storage"
    assert SECRET.encode() not in Path("w.h5").read_bytes()


def test_a_bucket_with_versions_keeps_none_of_the_runs(store):
    store.client.create_bucket(Bucket="versions")
    store.client.put_bucket_versioning(Bucket="versions", VersioningConfiguration={"Status": "Enabled"})
    summary("io", "-w", "-b", "1M", "-i", 2, "-o", "s3://versions/test")
    left = store.client.list_object_versions(Bucket="versions")
    assert not left.get("Versions") and not left.get("DeleteMarkers")
