"""Several nodes on one machine, with faults of known size.

Each node has its own network, host name, IPC and /dev/shm, and a port on a leaf switch of each rail. Commands
start through mpirun or a real Slurm, and cannot tell that they are on a test cluster. All nodes share the
machine's cores and its page cache.

It needs root. Without that its tests skip with the reason, and `run` exits with status 77. Its addresses exist
only in its own namespaces. All its processes are in one PID namespace, which ends when its owner does, even by
SIGKILL. It makes its own cgroups, under version 1 or 2, and one loop device, and removes them.

The faults of faults.py are planted with:
  link, send, receive, uplink   a token bucket on a port
  cut                           the port taken down
  delay                         netem, in an emulated machine that routes for the nodes
  rdma                          a folder over /sys/class, which shows each rail as an InfiniBand port too
  disk, server                  a cgroup's read limit on the loop device, for each node or for all together
  latency, metadata, pause      a FUSE file system that delays reads or opens
  network_storage               sshfs to the head node, over the node's link
  cpu, bind                     a cgroup's CPU quota, or an affinity mask
  gpu                           a fault of the stand-ins of tests/simulated
"""
