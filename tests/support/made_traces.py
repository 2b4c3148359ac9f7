"""Writes traces in the form of PyTorch's profiler on a GPU. Times are seconds."""

import json
from pathlib import Path


class TraceWriter:
    def __init__(self, rank=0, ranks=1, host=None, clock=0.0):
        self.events, self.clock = [], 1000 + clock
        self.header = {"schemaVersion": 1} | ({"host_name": host} if host else {})
        if ranks > 1:
            self.header["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": ranks}

    def add(self, category, name, start, seconds, **arguments):
        time = {"ts": round((self.clock + start) * 1e6, 3), "dur": round(seconds * 1e6, 3)}
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, **time, "args": arguments}
        )

    def step(self, number, start, seconds):
        self.add("user_annotation", f"ProfilerStep#{number}", start, seconds)

    def kernel(self, name, start, seconds, launched=None, **arguments):
        arguments |= {"correlation": len(self.events) + 1, "device": 0}
        self.add(
            "cuda_runtime", "cudaLaunchKernel", (start if launched is None else launched) + 1e-8, 0, **arguments
        )
        self.add("kernel", name, start, seconds, **arguments)

    def call(self, operation, group, start, seconds, peer=None, elements=0, kernel="ncclDevKernel_Generic"):
        """`group` is its name and its ranks."""
        about = {
            "Collective name": operation,
            "Process Group Name": group[0],
            "Process Group Ranks": str(group[1]),
        }
        about |= {"In msg nelems": elements, "dtype": "Float"}
        about |= {} if peer is None else {"Dst Rank" if operation == "send" else "Src Rank": peer}
        self.add("cpu_op", "record_param_comms", start, 2e-8, **about)
        self.add("user_annotation", f"nccl:{operation}", start, 2e-8)
        self.kernel(kernel, start, seconds)

    def save(self, path):
        Path(path).write_text(json.dumps(self.header | {"traceEvents": self.events}))
        return path
