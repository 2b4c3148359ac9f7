#!/usr/bin/env python3
"""Reads from a real S3 server on loopback, against s5cmd, AWS's C client and boto3, on the same cores.

Each client has 8 requests in flight, and throws the bytes away. Its Python needs boto3 and awscrt.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

import h5py
from awscrt import auth, http, s3
from object_store import KEY, SECRET, ObjectStore
from program import summary

IN_FLIGHT = 8
SETS = {"small": (100 << 10, 1000, 3), "large": (64 << 20, 8, 3)}  # size, objects, passes


def timed(work, who=resource.RUSAGE_SELF):
    """Seconds, and CPU seconds."""
    began, before = time.monotonic(), resource.getrusage(who)
    work()
    after = resource.getrusage(who)
    return time.monotonic() - began, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def by_boto3(store, keys, _options):
    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        return timed(lambda: sum(threads.map(lambda key: len(store.get(key)), keys)))


def by_crt(store, keys, _options):
    signing = s3.create_default_s3_signing_config(
        region="us-east-1", credential_provider=auth.AwsCredentialsProvider.new_static(KEY, SECRET)
    )
    client = s3.S3Client(
        region="us-east-1",
        signing_config=signing,
        tls_mode=s3.S3RequestTlsMode.DISABLED,
        throughput_target_gbps=3,
    )
    host = [("host", store.endpoint.removeprefix("http://"))]

    def get(key):
        request = http.HttpRequest("GET", f"/data/{key}", http.HttpHeaders(host))
        client.make_request(
            type=s3.S3RequestType.GET_OBJECT, request=request, recv_filepath=os.devnull
        ).finished_future.result()

    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        return timed(lambda: list(threads.map(get, keys)))


def by_s5cmd(store, keys, options):
    words = [options.s5cmd, "--endpoint-url", store.endpoint, "--numworkers", str(IN_FLIGHT), "run"]
    lines = "".join(f"cat --concurrency 1 s3://data/{key}\n" for key in keys)
    return timed(
        lambda: subprocess.run(words, input=lines, text=True, stdout=subprocess.DEVNULL, check=True),
        resource.RUSAGE_CHILDREN,
    )


def by_stallmap(name):
    """Bytes a second, and CPU seconds for each byte, of the fetch probe."""
    words = ["--data", f"s3://data/{name}", "--prep", "none", "--device", "emulated", "--step-time", "10ms"]
    summary(
        "run",
        *words,
        "--batch-size",
        1,
        "--read-threads",
        IN_FLIGHT,
        "--time",
        "12s" if name == "small" else "30s",
        "--output",
        "r.h5",
        "--force",
    )
    with h5py.File("r.h5") as file:
        read = {column: values[0] for column, values in file["probes/fetch/ranks"].items()}
    return read["bytes"] / read["seconds"], read["cpu_seconds"] / read["bytes"]


def by_io(store, size, objects, passes):
    """The same, of `io`, on one object of all those bytes. Like the peers, it keeps none of them."""
    if not store.keys("one"):
        store.put("one", os.urandom(size * objects))
    words = ["-r", "-o", "s3://data/one", "-t", size, "--threads", IN_FLIGHT, "-i", passes]
    read = summary("io", *words, "--output", "r.h5", "--force")["read"]
    with h5py.File("r.h5") as file:
        return read["bytes_per_s"], file["probes/read/ranks/cpu_seconds"][:].sum() / read["bytes"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--s5cmd", default="s5cmd", help="its program")
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(
        "| Objects | Client | MiB/s | CPU for an object, ms | `run`, over its rate | Over its CPU |\n"
        + "|---" * 6
        + "|"
    )
    with ObjectStore() as store, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= store.environment() | {"AWS_REGION": "us-east-1"}
        for name in options.sets:
            size, objects, passes = SETS[name]
            keys = [f"{name}/{number}.bin" for number in range(objects)]
            for key in keys:
                store.put(key, os.urandom(size))
            total, turns = size * objects * passes, {}
            for _ in range(options.runs):
                ours = by_stallmap(name)
                costs = {"`run`": ours} | (
                    {"`io`": by_io(store, size, objects, passes)} if name == "large" else {}
                )
                for peer, read in {"s5cmd": by_s5cmd, "AWS CRT": by_crt, "boto3": by_boto3}.items():
                    seconds, cpu = read(store, keys * passes, options)
                    costs[peer] = total / seconds, cpu / total
                for client, (rate, cpu) in costs.items():
                    turns.setdefault(client, []).append((rate, cpu, ours[0] / rate, ours[1] / cpu))
            for client, figures in turns.items():
                rate, cpu, of_rate, of_cpu = map(statistics.median, zip(*figures))
                print(
                    f"| {size >> 10:,} KiB | {client} | {rate / 2**20:,.0f} | {1000 * cpu * size:.2f} "
                    f"| {of_rate:.2f} | {of_cpu:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
