"""A real DDP job whose stalls are known. It knows nothing of stallmap, and times itself.

The model has real parameters, but its passes mostly sleep, as a host does while a GPU works. An option that
ends in @RANK holds for that rank alone.
"""

import argparse
import gc
import json
import os
import random
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
from common import RANK, RANKS, WARM_UP, Work, of_rank
from stored import Objects, Rows
from torchvision import datasets, transforms

LAYERS = 4


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", required=True)
    add("--client", choices=("boto3", "arrow"), default="boto3", help="for data at s3://")
    add("--parquet", action="store_true", help="the folder's Parquet files have the samples")
    add("--meet", help="a file for the rendezvous")
    add("--result", help="where rank 0 writes the job's rate; FILE.ready appears before the first step")
    add("--steps", type=int, default=60)
    add("--epoch-steps", type=int, default=10**6)
    add("--batch", type=int, default=4)
    add("--workers", type=int, default=2)
    add("--prefetch", type=int, default=2)
    add("--persistent", action="store_true")
    add("--cold", action="store_true", help="each file leaves the page cache once it has been read")
    add("--step", type=float, default=0.08, help="seconds of compute")
    add("--gradient", type=int, default=64 << 10, help="bytes")
    add("--buckets", action="store_true", help="one for each layer")
    add("--slow", **of_rank(1.0), help="how many times as long the compute takes")
    add("--longer", **of_rank(1.0), help="how many times as long the sequences are")
    add("--uneven", type=float, default=0.0, help="by how much the lengths vary from step to step")
    add("--transform", **of_rank(0.0), help="more CPU seconds for each sample")
    add("--sleep", **of_rank(0.0), help="seconds for each sample")
    add("--worker-start", type=float, default=0.0, help="CPU seconds")
    add("--logging", **of_rank(0.0), help="seconds in each step")
    add("--collect-every", type=int, default=0, help="steps")
    add("--freeze", action="store_true")
    add("--checkpoint-every", type=int, default=0, help="steps")
    add("--checkpoint", type=float, default=0.0, help="seconds for which its file holds the writer up")
    add("--in-background", action="store_true")
    add("--evaluate-every", type=int, default=0, help="steps")
    add("--from-step", type=int, default=0, help="when --slow and --logging begin")
    add("--traceml", action="store_true", help="make the calls that TraceML needs")
    return parser.parse_args()


def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


class Model(torch.nn.Module):
    def __init__(self, options):
        super().__init__()
        self.layers = torch.nn.ModuleList(
            torch.nn.Linear(1, options.gradient // 4 // LAYERS, bias=False) for _ in range(LAYERS)
        )
        self.seconds = options.step

    def forward(self, images, tokens):
        values = images.mean().reshape(1).requires_grad_()
        for layer in self.layers:
            values = Work.apply(layer(values).mean().reshape(1), self.seconds * tokens.shape[1] / 4096 / LAYERS)
        return values.sum()


class Photos(torch.utils.data.Dataset):
    def __init__(self, options):
        steps = [transforms.RandomResizedCrop(16), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
        self.transform, self.options = transforms.Compose(steps), options
        if options.data.startswith("s3://"):
            objects = Objects(options.data, options.client)
            self.samples, self.load = objects.keys, objects.load
        elif not options.parquet:
            folder = datasets.ImageFolder(options.data)
            self.root = folder.root
            self.samples, self.load = [path for path, _ in folder.samples], folder.loader
        # Each epoch has as many as is asked for, from the few files that there are.
        self.count = options.batch * min(options.epoch_steps, options.steps + 100)

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        own = self.samples[RANK::RANKS]
        name = own[index % len(own)]
        if self.options.cold:
            descriptor = os.open(name, os.O_RDONLY)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)
        return self.prepare(self.load(name))

    def prepare(self, picture):
        image = self.transform(picture)
        burn(self.options.transform)
        if self.options.sleep:
            time.sleep(self.options.sleep)
        return image

    def collate(self, images):
        spread = self.options.uneven * random.Random().uniform(-1, 1)
        return torch.stack(images), torch.zeros(len(images), round(4096 * self.options.longer * (1 + spread)))

    def start_worker(self, _number):
        burn(self.options.worker_start)


class SlowFile:
    def __init__(self, seconds):
        self.seconds = seconds

    def write(self, data):
        time.sleep(self.seconds)
        self.seconds = 0
        return len(data)

    def flush(self):
        pass


def save(model, options):
    if options.in_background:
        copy = {name: value.clone() for name, value in model.state_dict().items()}
        threading.Thread(target=torch.save, args=(copy, SlowFile(options.checkpoint))).start()
    else:
        torch.save(model.state_dict(), SlowFile(options.checkpoint))


def evaluate(model, loader):
    began = time.monotonic()
    with torch.no_grad():
        for _, batch in zip(range(4), loader):
            model(*batch)
    return time.monotonic() - began


def batches(loader):
    while True:
        yield from loader


def main():
    options = arguments()
    torch.set_num_threads(1)
    step_context = torch.enable_grad
    if options.traceml:
        import traceml_ai

        traceml_ai.init(mode="auto")
    plain = model = Model(options)
    if RANKS > 1:
        dist.init_process_group("gloo", options.meet and f"file://{options.meet}", rank=RANK, world_size=RANKS)
        cap = options.gradient / LAYERS / 2**20 if options.buckets else 25
        model = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=cap)
    if options.traceml:
        step_context = lambda: traceml_ai.trace_step(model)  # noqa: E731
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    photos = Photos(options)
    more = (
        {"prefetch_factor": options.prefetch, "persistent_workers": options.persistent}
        if options.workers
        else {}
    )
    loader = torch.utils.data.DataLoader(
        Rows(options.data, photos.prepare) if options.parquet else photos,
        options.batch,
        num_workers=options.workers,
        collate_fn=photos.collate,
        worker_init_fn=photos.start_worker,
        **more,
    )
    held_out = torch.utils.data.DataLoader(photos, options.batch, collate_fn=photos.collate)
    # PyTorch's own objects would otherwise make one long collection at a random step of any job.
    gc.collect()
    if options.freeze or not options.collect_every:
        gc.freeze()

    if RANK == 0 and options.result:
        Path(options.result + ".ready").touch()
    began = 0.0
    for step, batch in enumerate(batches(loader)):
        plain.seconds = options.step * (options.slow if step >= options.from_step else 1)
        with step_context():
            optimizer.zero_grad()
            model(*batch).backward()
            optimizer.step()
        if step + 1 == WARM_UP:
            began = time.monotonic()
        if step + 1 == WARM_UP + options.steps:
            # Leaving the loop waits for the workers' last fetches, which are no part of a step.
            seconds = time.monotonic() - began
            break
        if options.logging and step >= options.from_step:
            time.sleep(options.logging)
        if options.collect_every and step % options.collect_every == options.collect_every - 1:
            gc.collect()
        if (
            RANK == 0
            and options.checkpoint_every
            and step % options.checkpoint_every == options.checkpoint_every - 1
        ):
            save(plain, options)
        if options.evaluate_every and step % options.evaluate_every == options.evaluate_every - 1:
            began += evaluate(plain, held_out)
    if RANK == 0 and options.result:
        rate = options.steps * options.batch * RANKS / seconds
        Path(options.result).write_text(json.dumps({"samples_per_s": rate}))
    if RANKS > 1:
        # PyTorch 2.13 deadlocks if DDP is freed while a thread of gloo's still holds the last all-reduce.
        dist.barrier()
        time.sleep(0.05)
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
