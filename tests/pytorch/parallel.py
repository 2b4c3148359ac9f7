"""A real job with pipeline stages, tensor groups or experts, and known stalls. It knows nothing of stallmap.

Its pipelines are PyTorch's own schedules and its tensor groups are DTensor's. As in train.py, the layers sleep.
"""

import argparse
import contextlib
import gc
import json
import random
import time
from pathlib import Path

import torch
import torch.distributed as dist
from common import RANK, RANKS, WARM_UP, Work, of_rank
from torch.distributed.device_mesh import init_device_mesh

WIDTH = 64
TOKENS = 16


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--meet", help="a file for the rendezvous")
    add("--result", help="where rank 0 writes the job's rate; FILE.ready appears before the first step")
    add("--data", help="not used")
    add("--trace", help="a folder for the profiler's traces")
    add("--steps", type=int, default=16)
    add("--batch", type=int, default=16, help="of each pipeline or tensor group")
    add("--step", type=float, default=0.16, help="seconds of compute on each rank")
    add("--stages", type=int, default=1)
    add("--micro-batches", type=int, default=8)
    add("--schedule", choices=["1F1B", "GPipe"], default="1F1B")
    add("--tensor", type=int, default=1, help="ranks")
    add("--experts", action="store_true", help="one on each rank")
    add("--slow", **of_rank(1.0), help="how many times as long the compute takes")
    add("--long-stage", default="1@0", help="FACTOR@STAGE, of the mean; the others are shorter")
    add("--uneven", type=float, default=0.0, help="by how much the work of batches of one shape varies")
    add("--hot-expert", type=float, default=1.0, help="how many times its share of the tokens expert 0 gets")
    add("--sleep", **of_rank(0.0), help="seconds that the loader takes for a batch")
    return parser.parse_args()


class Block(torch.nn.Module):
    def __init__(self, seconds):
        super().__init__()
        self.up, self.down = torch.nn.Linear(WIDTH, WIDTH), torch.nn.Linear(WIDTH, WIDTH)
        self.seconds = seconds

    def forward(self, values):
        # The first number of a sample says how much work it is, and passes through unchanged.
        work = float(values.detach()[..., 0].mean().nan_to_num().clamp(0, 2))
        hidden = Work.apply(self.up(values), self.seconds * work)
        return torch.cat([values[..., :1], self.down(hidden)[..., 1:]], -1)


class Route(torch.autograd.Function):
    @staticmethod
    def forward(context, tokens, received, sent):
        context.back = sent, received
        dist.all_to_all_single(routed := torch.empty(sum(received), WIDTH), tokens.contiguous(), received, sent)
        return routed

    @staticmethod
    def backward(context, gradient):
        return Route.apply(gradient, *context.back), None, None


class Experts(torch.nn.Module):
    def __init__(self, seconds, hot):
        super().__init__()
        self.expert, self.seconds = torch.nn.Linear(WIDTH, WIDTH), seconds
        self.shares = [hot, *[(RANKS - hot) / (RANKS - 1)] * (RANKS - 1)]

    def forward(self, values):
        tokens = values.reshape(-1, WIDTH)
        sent = [round(share * len(tokens) / RANKS) for share in self.shares]
        sent[0] += len(tokens) - sum(sent)
        received = [sent[RANK]] * RANKS
        own = Route.apply(tokens, received, sent)
        own = Work.apply(self.expert(own), self.seconds * len(own) / len(tokens))
        return Route.apply(own, sent, received)


class Batches(torch.utils.data.IterableDataset):
    def __init__(self, options, replica):
        self.options, self.chance = options, random.Random(replica)

    def __iter__(self):
        while True:
            time.sleep(self.options.sleep)
            values = torch.randn(self.options.batch, TOKENS, WIDTH)
            values[..., 0] = 1 + self.options.uneven * self.chance.uniform(-1, 1)
            yield values


def loss_of(outputs, _targets=None):
    return outputs[..., 1:].square().mean()


def model_of(options, mesh):
    factor, _, stage = options.long_stage.partition("@")
    is_long = mesh["stage"].get_local_rank() == int(stage)
    length = float(factor) if is_long else (options.stages - float(factor)) / (options.stages - 1)
    seconds = options.step * length * options.slow / (options.micro_batches if options.stages > 1 else 1)
    if options.experts:
        return torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), Experts(seconds, options.hot_expert))
    blocks = [Block(seconds / 2), Block(seconds / 2)] if options.tensor > 1 else [Block(seconds)]
    if options.tensor > 1:
        from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

        for block in blocks:
            parallelize_module(block, mesh["tensor"], {"up": ColwiseParallel(), "down": RowwiseParallel()})
    return torch.nn.Sequential(*blocks)


def passes_of(options, mesh, model):
    """What does a step's forward and backward passes, given the batch if this rank is to load one."""
    if options.stages == 1:
        return lambda batch: loss_of(model(batch)).backward()
    from torch.distributed import pipelining

    place = mesh["stage"].get_local_rank()
    stage = pipelining.PipelineStage(
        model, place, options.stages, torch.device("cpu"), group=mesh["stage"].get_group()
    )
    schedule = getattr(pipelining, "Schedule" + options.schedule)(stage, options.micro_batches, loss_of)
    targets = {"target": torch.zeros(options.batch)} if place == options.stages - 1 else {}
    return lambda batch: schedule.step(*([batch] if place == 0 else []), **targets)


def main():
    options = arguments()
    torch.set_num_threads(1)
    dist.init_process_group("gloo", options.meet and f"file://{options.meet}", rank=RANK, world_size=RANKS)
    replicas = RANKS // options.stages // options.tensor
    shape = (replicas, options.stages, options.tensor)
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=("data", "stage", "tensor"))
    model = model_of(options, mesh)
    passes, optimizer = passes_of(options, mesh, model), torch.optim.SGD(model.parameters(), lr=1e-6)
    loads = mesh["stage"].get_local_rank() == 0
    batches = iter(torch.utils.data.DataLoader(Batches(options, mesh["data"].get_local_rank()), None))
    gc.collect()
    gc.freeze()
    profiler = contextlib.nullcontext()
    if options.trace:
        profiler = torch.profiler.profile(
            schedule=torch.profiler.schedule(wait=WARM_UP - 1, warmup=1, active=options.steps, repeat=1),
            on_trace_ready=torch.profiler.tensorboard_trace_handler(options.trace, use_gzip=True),
            record_shapes=True,
        )

    if RANK == 0 and options.result:
        Path(options.result + ".ready").touch()
    with profiler:
        for step in range(WARM_UP + options.steps):
            if step == WARM_UP:
                began = time.monotonic()
            passes(next(batches) if loads else None)
            if replicas > 1:
                dist.all_reduce(torch.zeros(4096), group=mesh["data"].get_group())
            optimizer.step()
            optimizer.zero_grad()
            rate = (
                options.steps * options.batch * replicas / (time.monotonic() - began) if step >= WARM_UP else 0
            )
            if options.trace:
                profiler.step()
    if RANK == 0 and options.result:
        Path(options.result).write_text(json.dumps({"samples_per_s": rate}))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
