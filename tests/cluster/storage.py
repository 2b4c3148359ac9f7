"""The data folder that every node sees, on storage of a known speed."""

import os
import subprocess
import time
from pathlib import Path

from cluster.fabric import HEAD_ADDRESS
from cluster.sandbox import Unavailable, require

BUILD = Path(os.environ.get("STALLMAP_BUILD", Path(__file__).resolve().parents[2] / "build"))
SFTP_SERVER = Path("/usr/lib/openssh/sftp-server")


class Storage:
    """A copy of `folder` on a loop device of the cluster's own. `path` is where the nodes find it."""

    def __init__(self, cluster, folder):
        require("mkfs.ext4", "mount", "findmnt")
        self._cluster = cluster
        self._box = box = cluster.sandbox
        self._folder = Path(folder).resolve()
        self.path = box.folder / "disk/data"
        (box.folder / "disk").mkdir()
        size = sum(file.stat().st_size + 8192 for file in self._folder.rglob("*")) * 5 // 4 + (16 << 20)
        try:
            box.shell(
                f"cd {box.folder}; truncate -s {size} image\n"
                "mkfs.ext4 -q -O ^has_journal -b 4096 -i 4096 image\n"
                f"mount -o loop image disk; cp -rL '{self._folder}' disk/data; sync -f disk"
            )
        except RuntimeError as error:
            raise Unavailable(f"cannot mount a loop device: {str(error).splitlines()[-1]}") from error
        self._device = box.shell(f"findmnt -no MAJ:MIN {box.folder}/disk").strip()

    def limit_bandwidth(self, nodes, bytes_per_s):
        """The nodes share the one rate, as they would a server's."""
        self._cluster.cgroups.limit_reads(
            [self._cluster.hosts[node] for node in nodes], self._device, bytes_per_s
        )

    def add_latency(self, node, read=0.0, open_file=0.0, pause=0.0, pause_every=0):
        """In seconds. The node then reads through slow_fs, which no bandwidth limit reaches."""
        program = BUILD / "tests/cluster/slow_fs"
        if not program.exists():
            raise Unavailable("slow_fs was not built; it needs libfuse3")
        delays = [round(seconds * 1e6) for seconds in (read, open_file, pause)]
        self._mount(node, program, self._folder, self.path, *delays, pause_every)

    def serve_over_network(self):
        """Every node reads from the head node, through the link that also carries its all-reduce."""
        require("sshfs", "socat", SFTP_SERVER)
        self._box.serve(
            "socat", f"TCP-LISTEN:2222,bind={HEAD_ADDRESS},fork,nodelay", f"EXEC:{SFTP_SERVER} -R,nofork"
        )
        self._box.shell("until ss -ltn | grep -q :2222; do sleep 0.02; done")
        for node in range(len(self._cluster.hosts)):
            self._mount(
                node,
                "sshfs",
                "-f",
                "-o",
                "ro,directport=2222,direct_io",
                f"{HEAD_ADDRESS}:{self._folder}",
                self.path,
            )

    def _mount(self, node, *server):
        if not os.access("/dev/fuse", os.W_OK):
            raise Unavailable("there is no /dev/fuse")
        process = self._box.serve(*self._cluster.inside(node, *server))
        check = self._cluster.on_node(node, "mountpoint", "-q", self.path)
        while subprocess.run(check, check=False).returncode != 0:
            if process.poll() is not None:
                raise Unavailable(f"{server[0]} cannot mount its file system")
            time.sleep(0.01)
