"""New cgroups that hold a node's CPU and read rate down, on cgroup v1 or v2."""

from pathlib import Path

from cluster.sandbox import Unavailable

PERIOD_US = 20_000  # short, so that a starved node is slow and not stop-and-go


def find_parent(controller, mounts, membership):
    """Where a cgroup with this controller (cpu or io) can be made, changing no other; and its version."""
    own = dict(line.split(":", 2)[1:] for line in membership.splitlines())
    legacy = "blkio" if controller == "io" else controller
    for _, point, kind, options, *_ in (line.split() for line in mounts.splitlines()):
        if kind == "cgroup" and legacy in options.split(","):
            inside = next(path for names, path in own.items() if legacy in names.split(","))
            folder = Path(point + inside)
            return (folder if folder.is_dir() else Path(point)), 1
    for _, point, kind, *_ in (line.split() for line in mounts.splitlines()):
        if kind == "cgroup2":
            # A cgroup with processes cannot hand controllers down, so look upwards for one that does.
            folder = Path(point + own.get("", "/"))
            for candidate in (folder, *folder.parents):
                listing = candidate / "cgroup.subtree_control"
                if listing.exists() and controller in listing.read_text().split():
                    return candidate, 2
    raise Unavailable(f"no cgroup hands down the {controller} controller")


class Cgroups:
    """Under version 2 a process is in one cgroup only, so a node's CPU and read limits share a leaf there."""

    def __init__(self, sandbox, mounts=None, membership=None):
        self._sandbox = sandbox
        self._mounts = mounts or Path("/proc/mounts").read_text()
        self._membership = membership or Path("/proc/self/cgroup").read_text()

    def _group(self, controller, hosts, name):
        """Makes the cgroup, and has all that is later started on `hosts` join it."""
        parent, version = find_parent(controller, self._mounts, self._membership)
        if version == 2:
            parent, _ = find_parent("io", self._mounts, self._membership)
        top = parent / f"stallmap-{self._sandbox.folder.name}"
        try:
            if not top.exists():
                self._sandbox.remove_at_end(top)
                top.mkdir()
                if version == 2:
                    (top / "cgroup.subtree_control").write_text("+cpu +io")
            group = top if version == 2 and name == "shared" else top / name
            group.mkdir(exist_ok=True)
            for host in hosts:
                leaf = top / host if version == 2 else group
                leaf.mkdir(exist_ok=True)
                self._sandbox.write(f"{host}/cgroup.{controller}", f"{leaf}/cgroup.procs\n")
        except OSError as error:
            raise Unavailable(f"cannot make a cgroup in {parent}: {error}") from error
        return group, version

    def limit_cpu(self, host, cpus):
        group, version = self._group("cpu", [host], host)
        quota = round(cpus * PERIOD_US)
        if version == 2:
            (group / "cpu.max").write_text(f"{quota} {PERIOD_US}")
        else:
            (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (group / "cpu.cfs_quota_us").write_text(str(quota))

    def limit_reads(self, hosts, device, bytes_per_s):
        """Several hosts share the one rate."""
        group, version = self._group("io", hosts, hosts[0] if len(hosts) == 1 else "shared")
        if version == 2:
            (group / "io.max").write_text(f"{device} rbps={bytes_per_s:.0f}")
        else:
            (group / "blkio.throttle.read_bps_device").write_text(f"{device} {bytes_per_s:.0f}")
