"""gpu_ddp_job.py ddp|fsdp2: two ranks over NCCL on one GPU, of which the second has a slow loader.

With --check FILE, it judges watch's summary. NCCL lets ranks share a GPU if each claims a host of its own.
"""

import json
import os
import sys
import tempfile
import time


def problems(summary):
    verdict = summary["verdict"]
    if (verdict["limiter"], verdict["ranks"]) != ("cpu", [1]):
        return f"the limiter is the CPU of rank 1: {verdict}"
    if innocent := [
        finding for finding in summary["findings"] if finding["kind"] in ("slow_gpu", "recorder_stopped")
    ]:
        return str(innocent)
    return None if summary.get("transport") else "NCCL's log was not read"


def train(rank, style, meeting):
    for name in ("NCCL_DEBUG", "NCCL_DEBUG_FILE"):
        os.environ.pop(name, None)
    os.environ["NCCL_HOSTID"] = f"rank{rank}"
    import torch.distributed.fsdp

    torch.distributed.init_process_group("nccl", f"file://{meeting}", rank=rank, world_size=2)
    torch.cuda.set_device(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(3))).cuda()
    if style == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model)
    else:
        for part in (*model, model):
            torch.distributed.fsdp.fully_shard(part)

    def collate(samples):
        until = time.monotonic() + 0.2 * rank
        while time.monotonic() < until:
            pass
        return torch.rand(len(samples), 256)

    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for batch in torch.utils.data.DataLoader(range(8 * 30), 8, collate_fn=collate):
        optimizer.zero_grad()
        model(batch.cuda()).sum().backward()
        optimizer.step()
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    if sys.argv[1] == "--check":
        with open(sys.argv[2]) as file:
            sys.exit(problems(json.load(file)))
    import torch.distributed.fsdp

    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(train, (sys.argv[1], f"{folder}/meet"), 2)
