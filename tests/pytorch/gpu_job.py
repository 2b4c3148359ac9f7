"""gpu_job.py CASE [--stand-in]: a job on one GPU whose stall is known. --check FILE judges watch's JSON."""

import contextlib
import json
import sys
import time

STEP = 0.06
STEPS = 40
# The loader's time, the loop's time, whether the host waits for each step, and the limiter with its share.
CASES = {
    "hidden_loader": (0.6 * STEP, 0, False, "gpu", 0),
    "exposed_loader": (0.6 * STEP, 0, True, "cpu", 0.6 / 1.6),
    "slow_loader": (2 * STEP, 0, False, "cpu", 0.5),
    "hidden_logging": (0, 0.6 * STEP, False, "gpu", 0),
    "slow_logging": (0, 2 * STEP, False, "host", 0.5),
    "midway_logging": (0, STEP, False, "host", 0.5),
    "hidden_midway_logging": (0, 0.6 * STEP, False, "gpu", 0),
    "graph_capture": (0, 0, False, "gpu", 0),
    "launch_bound": (0, 0, False, None, 0),
}


def problems(case, summary):
    *_, limiter, share = CASES[case]
    kinds = {finding["kind"] for finding in summary["findings"]}
    if "recorder_stopped" in kinds or summary["device"] != "cuda":
        return "the GPU was not timed"
    if limiter is None:
        named = "launch_bound" in kinds and summary["verdict"]["limiter"] in ("host", "inconclusive")
        return None if named else "the launches were not named"
    if summary["verdict"]["limiter"] != limiter:
        return f"the limiter is {limiter}: {summary['verdict']}"
    return (
        None
        if abs(1 - summary["time_share"]["busy"] - share) < 0.15
        else f"{share:.0%} is lost: {summary['time_share']}"
    )


class RealGpu:
    def __init__(self, torch):
        self.torch, self.cycles_per_s = torch, 1e9
        for _ in range(2):
            began = time.monotonic()
            self.work(0.2)
            self.wait()
            self.cycles_per_s *= 0.2 / (time.monotonic() - began)

    def put(self, tensor):
        return tensor.cuda()

    def work(self, seconds):
        self.torch.cuda._sleep(int(seconds * self.cycles_per_s))

    def wait(self):
        self.torch.cuda.synchronize()

    def as_loss(self, loss):
        return loss

    def capture(self):
        return self.torch.cuda.graph(self.torch.cuda.CUDAGraph())

    def events_made(self):
        return None


def run(case, stand_in):
    import torch
    from queued_gpu import QueuedGpu

    gpu = QueuedGpu() if stand_in else RealGpu(torch)
    loading, logging, waits, *_ = CASES[case]

    def compute(seconds):
        if case != "launch_bound":
            return gpu.work(seconds)
        for _ in range(20):
            gpu.work(1e-6)
            time.sleep(seconds / 20)

    class Work(torch.autograd.Function):
        @staticmethod
        def forward(_context, values):
            compute(STEP / 3)
            return values.clone()

        @staticmethod
        def backward(_context, gradient):
            compute(STEP * 2 / 3)
            return gradient

    class Model(torch.nn.Linear):
        def forward(self, _batch):
            return gpu.as_loss(Work.apply(self.weight).sum())

    def collate(samples):
        until = time.monotonic() + loading
        while time.monotonic() < until:
            pass
        return torch.tensor(samples)

    model = gpu.put(Model(4, 4))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for step, batch in enumerate(torch.utils.data.DataLoader(range(4 * STEPS), 4, collate_fn=collate)):
        with gpu.capture() if case == "graph_capture" and step == 1 else contextlib.nullcontext():
            optimizer.zero_grad()
            loss = model(batch)
            if case == "midway_logging":
                gpu.wait()
            time.sleep(logging * ("midway" in case))
            loss.backward()
            optimizer.step()
        if waits:
            gpu.wait()
        time.sleep(logging * ("midway" not in case))
        # A kernel right after the pause must not make the pause pass for work.
        gpu.work(0.001)
    gpu.wait()
    # As for an evaluation, workers are forked once the GPU is in use.
    assert len(list(torch.utils.data.DataLoader(range(2), num_workers=1))) == 2
    print(json.dumps({"events": gpu.events_made()}))


if __name__ == "__main__":
    if "--check" in sys.argv:
        with open(sys.argv[-1]) as file:
            sys.exit(problems(sys.argv[1], json.load(file)))
    run(sys.argv[1], "--stand-in" in sys.argv)
