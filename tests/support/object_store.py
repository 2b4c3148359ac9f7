"""A real S3 server, SeaweedFS, on loopback; and fronts that make it slow or unsound."""

import json
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from cluster.sandbox import Unavailable
from program import BUILD, ROOT, wait_for

WEED = BUILD / "object-store/bin/weed"
KEY, SECRET = "AKIASTALLMAPTEST", "w1th/slash+and=Signs0123456789"
READER = "AKIAONLYREADS"
FRONT = [sys.executable, ROOT / "tests/cluster/store_front.py"]


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@contextmanager
def serving(words, **options):
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, **options) as server:
        try:
            yield server
        finally:
            server.kill()


class ObjectStore:
    """It has the bucket "data". Use it in a `with`."""

    def __enter__(self):
        if not WEED.exists():
            raise Unavailable("the object store is not installed")
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="store-", dir="/tmp")))
            self.socket, self.certificate = self.folder / "s3.sock", self.folder / "certificate.pem"
            log = stack.enter_context((self.folder / "log").open("w"))
            server = stack.enter_context(serving(self._words(stack), stdout=log, stderr=log, cwd=self.folder))
            self.client = boto3.client(
                "s3",
                endpoint_url=self.endpoint,
                region_name="us-east-1",
                aws_access_key_id=KEY,
                aws_secret_access_key=SECRET,
                config=Config(proxies={}, retries={"total_max_attempts": 1}, defaults_mode="legacy"),
            )
            wait_for(lambda: server.poll() is not None or self._is_up(), 120)
            assert server.poll() is None, (self.folder / "log").read_text()[-3000:]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _words(self, stack):
        users = [(KEY, ["Admin", "Read", "Write", "List"]), (READER, ["Read", "List"])]
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
            for key, actions in users
        ]
        (self.folder / "users.json").write_text(json.dumps({"identities": identities}))
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=store -days 2 -keyout key.pem -addext"
        subprocess.run(
            ["openssl", *request.split(), "subjectAltName=IP:127.0.0.1", "-out", self.certificate],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = dict(zip([*names, "s3.port.https"], free_ports(len(names) + 1)))
        for name, port in ports.items():
            # It makes these wherever its other files are.
            stack.callback(
                Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink, missing_ok=True
            )
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.secure_endpoint = f"https://127.0.0.1:{ports['s3.port.https']}"
        settings = ports | {"ip": "127.0.0.1", "dir": self.folder, "s3.port.iceberg": 0}
        settings |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 1024}
        settings |= {"volume.max": 100, "volume.minFreeSpace": "10MiB", "s3.config": "users.json"}
        settings |= {
            "s3.cert.file": self.certificate,
            "s3.key.file": self.folder / "key.pem",
            "s3.localSocket": self.socket,
        }
        settings |= {"filer.localSocket": self.folder / "filer.sock"}
        return [WEED, "server", "-s3", *(f"-{name}={value}" for name, value in settings.items())]

    def _is_up(self):
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket="data")
            self.put("up", b"x" * 4096)
        except (BotoCoreError, ClientError):
            return False
        return True

    def environment(self):
        """Nothing of the user's own settings counts with these."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }

    def put(self, key, content):
        self.client.put_object(Bucket="data", Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket="data", Key=key)["Body"].read()

    def put_folder(self, folder, prefix):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"s3://data/{prefix}"

    def keys(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="data", Prefix=prefix)
        return sorted(entry["Key"] for page in pages for entry in page.get("Contents", []))

    def uploads(self):
        return self.client.list_multipart_uploads(Bucket="data").get("Uploads", [])

    @contextmanager
    def front(self, *faults, inside=lambda *words: words):
        """Gives its address. `faults` are options of store_front.py."""
        with serving(inside(*FRONT, self.socket, *faults), stdout=subprocess.PIPE, text=True) as server:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
