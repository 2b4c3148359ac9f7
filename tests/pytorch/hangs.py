"""A real job that hangs, or only pauses, at a given step of a given rank. It knows nothing of stallmap."""

import argparse
import ctypes
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
from common import RANK, RANKS, Work

BATCH = 2


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("what", help="a function of this file")
    add("--rank", type=int, default=0)
    add("--step", type=int, default=8)
    add("--steps", type=int, default=24)
    add("--seconds", type=float, default=3600)
    add("--layout", choices=["ddp", "groups", "pipeline"], default="ddp")
    add("--workers", type=int, default=0)
    add("--meet", help="a file for the rendezvous")
    add("--file", help="to read, write or wait for")
    add("--due", type=Path, default="due", help="a file that appears when the hang begins")
    add("--dumps", help="a folder for the flight recorder's, which are written soon after that")
    return parser.parse_args()


OPTIONS = arguments()


def asleep(_model):
    time.sleep(OPTIONS.seconds)


def spinning(_model):
    while True:
        pass


def holding_the_lock(_model):
    ctypes.PyDLL(None).sleep(3600)


def stopped(_model):
    os.kill(os.getpid(), signal.SIGSTOP)


def killed(_model):
    """A child keeps the sockets open, so that its peers learn nothing, as NCCL's do not."""
    if os.fork() == 0:
        time.sleep(3600)
    os.kill(os.getpid(), signal.SIGKILL)


def reading(_model=None):
    Path(OPTIONS.file).read_bytes()


def in_another_collective(_model):
    dist.broadcast(torch.zeros(10), (RANK + 1) % RANKS)
    time.sleep(3600)


def in_another_group(_model):
    dist.all_reduce(torch.zeros(10), group=SPARE)


def waiting_for_the_test(_model):
    """Which then cuts the network or the power."""
    while not Path(OPTIONS.file).exists():
        time.sleep(0.02)


def evaluating(model):
    until = time.monotonic() + OPTIONS.seconds
    with torch.no_grad():
        for batch in torch.utils.data.DataLoader(Numbers(False), BATCH):
            model(batch)
            if time.monotonic() > until:
                return


def generating(model):
    until = time.monotonic() + OPTIONS.seconds
    with torch.no_grad():
        while time.monotonic() < until:
            model(torch.zeros(1, 8))


def saving_slowly(model):
    class SlowFile:
        def write(self, data):
            time.sleep(OPTIONS.seconds)
            OPTIONS.seconds = 0
            return len(data)

        def flush(self):
            pass

    torch.save(model.state_dict(), SlowFile())


def saving_by_hand(_model):
    until = time.monotonic() + OPTIONS.seconds
    with open(OPTIONS.file, "wb") as file:
        while time.monotonic() < until:
            file.seek(0)
            pickle.dump(bytes(1 << 20), file)
            time.sleep(0.1)


def computing(_model):
    until = time.monotonic() + OPTIONS.seconds
    while time.monotonic() < until:
        pass


def compiling(_model):
    def backend(graph, _inputs):
        time.sleep(OPTIONS.seconds)
        return graph.forward

    torch.compile(lambda values: values + 1, backend=backend)(torch.zeros(1))


def sample_asleep():
    time.sleep(OPTIONS.seconds)


def sample_reading():
    reading()


class Numbers(torch.utils.data.Dataset):
    def __init__(self, with_fault):
        self.with_fault = with_fault

    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        if self.with_fault and index == OPTIONS.step * BATCH:
            OPTIONS.due.touch()
            globals()[OPTIONS.what]()
        return torch.full((8,), index / 100)


class Model(torch.nn.Linear):
    def forward(self, values):
        return Work.apply(super().forward(values), 0.03)


def step_in_groups(model, batch, pair, across):
    outputs = model(batch)
    dist.all_reduce(outputs.detach().clone(), group=pair)
    outputs.sum().backward()
    dist.all_reduce(model.weight.grad, group=across)


def step_in_pipeline(model, batch):
    if RANK > 0:
        dist.recv(batch, RANK - 1)
    outputs = model(batch.requires_grad_())
    gradient = torch.ones_like(outputs)
    if RANK < RANKS - 1:
        dist.send(outputs.detach(), RANK + 1)
        dist.recv(gradient, RANK + 1)
    outputs.backward(gradient)
    if RANK > 0:
        dist.send(batch.grad, RANK - 1)


def train():
    model = plain = Model(8, 8)
    if OPTIONS.layout == "groups":
        pair = [dist.new_group([first, first + 1]) for first in range(0, RANKS, 2)][RANK // 2]
        across = [dist.new_group(list(range(first, RANKS, 2))) for first in (0, 1)][RANK % 2]
    elif OPTIONS.layout == "ddp" and RANKS > 1:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    in_sample, is_mine = OPTIONS.what.startswith("sample_"), OPTIONS.rank == RANK
    loader = torch.utils.data.DataLoader(Numbers(in_sample and is_mine), BATCH, num_workers=OPTIONS.workers)
    for step, batch in zip(range(OPTIONS.steps), loader):
        if step == OPTIONS.step and is_mine and not in_sample:
            OPTIONS.due.touch()
            globals()[OPTIONS.what](plain)
        if OPTIONS.layout == "groups":
            step_in_groups(model, batch, pair, across)
        elif OPTIONS.layout == "pipeline":
            step_in_pipeline(model, batch)
        else:
            model(batch).sum().backward()
        optimizer.step()
    if RANKS > 1:
        dist.barrier()
        time.sleep(0.05)


def dump_when_due():
    while not OPTIONS.due.exists():
        time.sleep(0.1)
    time.sleep(2)
    native = torch._C._distributed_c10d
    Path(OPTIONS.dumps, f"rank_{RANK}").write_bytes(
        native._dump_fr_trace_json() if RANK % 2 else native._dump_fr_trace()
    )
    while len(os.listdir(OPTIONS.dumps)) < RANKS:
        time.sleep(0.1)
    time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    torch.set_num_threads(1)
    if RANKS > 1:
        meet = OPTIONS.meet and f"file://{OPTIONS.meet}"
        dist.init_process_group("gloo", meet, rank=RANK, world_size=RANKS)
        SPARE = dist.new_group()
    if OPTIONS.dumps:
        threading.Thread(target=dump_when_due).start()
    train()
    if RANKS > 1:
        dist.destroy_process_group()
