"""Faults by name, as the command line and the scoreboard write them: NAME=VALUE[@NODE,NODE...]."""

HELP = """faults (with no @NODE, on every node):
  link=MBIT            both directions of a node's link; send=MBIT and receive=MBIT for one
  uplink=MBIT          the link from these nodes' leaves to the spine
  cut=RAIL             a node's link is down
  rdma=GBIT            no fault: sysfs shows each rail as an InfiniBand port of that rate
  disk=BYTES_PER_S     each node's read rate
  server=BYTES_PER_S   one read rate that the nodes share
  latency=SECONDS      a delay in every read; metadata=SECONDS for one in every open
  pause=SECONDS/N      reads stop for that long at every Nth file
  network_storage=1    the data is read over the nodes' links
  cpu=CPUS             a CPU quota
  bind=CPU_LIST        all processes are bound to those CPUs
  gpu=FAULT            a fault of the GPU stand-ins, such as gpu=slow=0.5
"""


def plant(cluster, storage, fault):
    """Raises ValueError for one that it does not understand."""
    setting, _, where = fault.partition("@")
    name, _, value = setting.partition("=")
    nodes = [int(node) for node in where.split(",")] if where else list(range(len(cluster.hosts)))
    if not all(0 <= node < len(cluster.hosts) for node in nodes):
        raise ValueError(f"{fault}: there are only {len(cluster.hosts)} nodes")
    if name in ("disk", "server", "latency", "metadata", "pause", "network_storage") and storage is None:
        raise ValueError(f"{fault} needs --data")
    fabric = cluster.fabric
    together = {
        "server": lambda: storage.limit_bandwidth(nodes, float(value)),
        "network_storage": lambda: storage.serve_over_network(),
    }
    each = {
        "link": lambda node: fabric.limit_link(node, float(value)),
        "send": lambda node: fabric.limit_link(node, float(value), "send"),
        "receive": lambda node: fabric.limit_link(node, float(value), "receive"),
        "uplink": lambda node: fabric.limit_uplink(fabric.leaves[node], float(value)),
        "cut": lambda node: fabric.cut_link(node, int(value)),
        "rdma": lambda node: cluster.pose_as_rdma(node, value),
        "disk": lambda node: storage.limit_bandwidth([node], float(value)),
        "latency": lambda node: storage.add_latency(node, read=float(value)),
        "metadata": lambda node: storage.add_latency(node, open_file=float(value)),
        "pause": lambda node: storage.add_latency(
            node, 0.002, 0, float(value.split("/")[0]), int(value.split("/")[-1])
        ),
        "cpu": lambda node: cluster.cgroups.limit_cpu(cluster.hosts[node], float(value)),
        "bind": lambda node: cluster.set_environment(node, f"taskset -pc {value} $$ >/dev/null"),
        "gpu": lambda node: cluster.set_environment(
            node, f'export STALLMAP_SIM_FAULTS="$STALLMAP_SIM_FAULTS {value}"'
        ),
    }
    if name in together:
        together[name]()
    elif name in each:
        for node in nodes:
            each[name](node)
    else:
        raise ValueError(f"{fault}: there is no fault '{name}'")
