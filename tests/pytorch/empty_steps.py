"""empty_steps.py no_workers|workers|ddp: prints the seconds that a step with next to no work takes."""

import statistics
import sys
import time

import torch

BLOCK = 100
torch.set_num_threads(1)
model = torch.nn.Linear(1, 1)
if sys.argv[1] == "ddp":
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), 0.0)
# An array crosses from a worker without shared memory, whose cost would hide the recorder's in its noise.
batch = torch.ones(1, 1).numpy()
loader = torch.utils.data.DataLoader(
    range(60 * BLOCK), collate_fn=lambda _: batch, num_workers=int(sys.argv[1] == "workers")
)
times = []
for step, inputs in enumerate(loader):
    optimizer.zero_grad()
    model(torch.from_numpy(inputs)).sum().backward()
    optimizer.step()
    if step % BLOCK == 0:
        times.append(time.perf_counter())
print(statistics.median(later - earlier for earlier, later in zip(times, times[1:])) / BLOCK)
