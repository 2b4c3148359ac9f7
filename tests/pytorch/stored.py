"""Photographs in an object store, and in Parquet files, as loaders usually read them."""

import io
import itertools
import os
from pathlib import Path

import torch
from common import RANK
from PIL import Image


def decode(content):
    return Image.open(io.BytesIO(content)).convert("RGB")


class Objects:
    """Each process makes its own client."""

    def __init__(self, location, client):
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._kind, self._get, self._pid = client, None, None
        self.keys = [
            entry["Key"]
            for entry in self._boto3().list_objects_v2(Bucket=self._bucket, Prefix=prefix)["Contents"]
        ]

    @staticmethod
    def _boto3():
        import boto3

        return boto3.client("s3", region_name="us-east-1")

    def _connect(self):
        if self._kind == "boto3":
            client = self._boto3()
            return lambda key: client.get_object(Bucket=self._bucket, Key=key)["Body"].read()
        from pyarrow import fs

        store = fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")
        return lambda key: store.open_input_file(f"{self._bucket}/{key}").read()

    def load(self, key):
        if self._pid != os.getpid():
            self._get, self._pid = self._connect(), os.getpid()
        return decode(self._get(key))


class Rows(torch.utils.data.IterableDataset):
    """One row group after another, as Hugging Face's streaming does, from a cold cache."""

    def __init__(self, folder, prepare):
        self._files, self._prepare = sorted(Path(folder).glob("*.parquet")), prepare

    def __iter__(self):
        import pyarrow.parquet as pq

        worker = torch.utils.data.get_worker_info()
        # No two workers of a node share a file, whose pages the other would find cached.
        own = self._files[worker.id :: worker.num_workers] if worker else self._files
        for path in itertools.islice(itertools.cycle(own), RANK, None):
            with path.open("rb") as raw:
                os.posix_fadvise(raw.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            file = pq.ParquetFile(path)
            for group in range(file.num_row_groups):
                for row in file.read_row_group(group, use_threads=False).to_pylist():
                    yield self._prepare(decode(row["image"]["bytes"]))
