"""styles.py NAME...: small real jobs, written in the ways that people write them.

Each takes STEPS steps on batches of BATCH, and prints its losses exactly. Rank 0 alone prints.
"""

import contextlib
import copy
import os
import pickle
import queue
import sys
import tempfile
import threading
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset

STEPS, BATCH = 16, 4
PAUSE = 0.05
RANK = int(os.environ.get("RANK", 0))


class Numbers(Dataset):
    def __init__(self, count=STEPS * BATCH):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        # The worker's own generator, so that a change to its seed or its use would show in the losses.
        return torch.rand(8) + index / 100, torch.tensor([float(index % 3)])


class Stream(IterableDataset):
    def __iter__(self):
        return (Numbers()[index] for index in range(STEPS * BATCH // 2))


def net():
    return nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(0.2), nn.Linear(16, 1))


def loss_of(model, batch):
    return nn.functional.mse_loss(model(batch[0]), batch[1])


def train(model, batches, optimizer=None, after=lambda _step: None):
    optimizer = optimizer or torch.optim.Adam(model.parameters())
    for step, batch in enumerate(batches):
        optimizer.zero_grad()
        loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
        yield loss
        after(step)


def plain():
    yield from train(net(), DataLoader(Numbers(), BATCH, shuffle=True))


def forked_workers():
    model, loader = net(), DataLoader(Numbers(STEPS * BATCH // 2), BATCH, shuffle=True, num_workers=2)
    yield from train(model, (batch for _ in range(2) for batch in loader))


def spawned_workers():
    loader = DataLoader(
        Numbers(STEPS * BATCH // 2),
        BATCH,
        num_workers=1,
        multiprocessing_context="spawn",
        persistent_workers=True,
    )
    yield from train(net(), (batch for _ in range(2) for batch in loader))


def iterable():
    yield from train(net(), DataLoader(Stream(), BATCH, num_workers=2))


def accumulate(model, no_sync=contextlib.nullcontext):
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for number, batch in enumerate(DataLoader(Numbers(), BATCH // 2)):
        with no_sync() if number % 2 == 0 else contextlib.nullcontext():
            loss = loss_of(model, batch)
            loss.backward()
        if number % 2:
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            yield loss


def accumulation():
    yield from accumulate(net())


def grad_scaler():
    model = net()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    # It skips its first steps, until the scale has come down.
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**127, backoff_factor=0.25)
    for batch in DataLoader(Numbers(), BATCH):
        optimizer.zero_grad()
        loss = 100 * loss_of(model, batch)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        yield loss
    assert scaler.get_scale() < 2.0**122


def two_optimizers():
    models = [net(), net()]
    optimizers = [torch.optim.Adam(model.parameters()) for model in models]
    for batch in DataLoader(Numbers(), BATCH):
        for model, optimizer in zip(models, optimizers):
            yield from train(model, [batch], optimizer)


def no_optimizer():
    model = net()
    for batch in DataLoader(Numbers(), BATCH):
        model.zero_grad()
        loss = loss_of(model, batch)
        loss.backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= 0.01 * parameter.grad
        yield loss


def midway_logging():
    """The model's own pause is compute, and the loop's two are not. A copy made in a pass has no new hook."""
    model, hooks = net(), []
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def inside(*_):
        time.sleep(PAUSE)
        hooks.append(len(copy.deepcopy(model)._forward_hooks))
        hooks.append(b"stallmap" in pickle.dumps(model._forward_hooks))

    model[1].register_forward_hook(inside)
    for batch in DataLoader(Numbers(), BATCH):
        model.zero_grad()
        loss = loss_of(model, batch)
        time.sleep(PAUSE)
        loss.backward()
        time.sleep(PAUSE)
        optimizer.step()
        yield loss
    assert not any(hooks) and not model._forward_hooks and not vars(model._forward_hooks)


def slow_batches():
    for _ in range(STEPS):
        time.sleep(PAUSE)
        yield torch.rand(BATCH, 8), torch.rand(BATCH, 1)


def own_loader():
    yield from train(net(), slow_batches())


def loader_on_a_thread():
    ready = queue.Queue(1)
    loader = DataLoader(
        [(torch.ones(8) * index, torch.ones(1)) for index in range(STEPS * BATCH)],
        BATCH,
        generator=torch.Generator(),
    )

    def feed():
        for batch in loader:
            time.sleep(PAUSE)
            ready.put(batch)

    threading.Thread(target=feed).start()
    yield from train(net(), (ready.get() for _ in range(STEPS)))


def evaluation():
    model, held_out = net(), DataLoader(Numbers(3 * BATCH), BATCH)

    def evaluate(step):
        if step % 5 == 4:
            model.eval()
            for batch in held_out:
                with torch.no_grad():
                    loss_of(model, batch)
                time.sleep(PAUSE)
            model.train()

    yield from train(model, DataLoader(Numbers(), BATCH), after=evaluate)


def teacher():
    model, other = net(), net().eval()

    def taught():
        for inputs, _ in DataLoader(Numbers(), BATCH):
            with torch.no_grad():
                targets = other(inputs)
            yield inputs, targets

    yield from train(model, taught())


def checkpoints():
    model = net()

    def save(step):
        if step % 5 == 4:
            with tempfile.TemporaryFile() as file:
                torch.save(model, file)
                file.seek(0)
                assert b"stallmap" not in file.read()

    yield from train(model, DataLoader(Numbers(), BATCH), after=save)


def compiled_model():
    yield from train(
        torch.compile(net(), backend=os.environ.get("BACKEND", "aot_eager"), fullgraph=True),
        DataLoader(Numbers(), BATCH),
    )


def compiled_step():
    model = net()
    optimizer = torch.optim.Adam(model.parameters())

    @torch.compile(backend="aot_eager")
    def step(batch):
        optimizer.zero_grad()
        loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
        return loss

    yield from map(step, DataLoader(Numbers(), BATCH))


def joined():
    if not dist.is_initialized():
        dist.init_process_group("gloo")


def ddp():
    joined()
    model = nn.parallel.DistributedDataParallel(net())
    yield from train(model, DataLoader(Numbers(), BATCH), after=lambda _: dist.all_reduce(torch.ones(5)))


def ddp_accumulation():
    joined()
    model = nn.parallel.DistributedDataParallel(net(), find_unused_parameters=True)
    yield from accumulate(model, model.no_sync)


def ddp_compiled():
    joined()
    model = torch.compile(nn.parallel.DistributedDataParallel(net()), backend="aot_eager")
    yield from train(model, DataLoader(Numbers(), BATCH))


def late(loader):
    for batch in loader:
        time.sleep(4 * PAUSE * (RANK == 1))
        yield batch


def fsdp2():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    joined()
    model, mesh = net(), init_device_mesh("cpu", (dist.get_world_size(),))
    for part in (model[0], model):
        fully_shard(part, mesh=mesh)
    yield from train(model, late(DataLoader(Numbers(), BATCH)))


def pipeline():
    joined()
    model = nn.Linear(8, 8 if RANK == 0 else 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for inputs, targets in DataLoader(Numbers(), BATCH):
        optimizer.zero_grad()
        if RANK == 0:
            outputs = model(inputs)
            dist.send(outputs.detach(), 1)
            dist.recv(inputs := torch.empty(BATCH, 8), 1)
            outputs.backward(inputs)
        else:
            dist.recv(inputs, 0)
            outputs = loss_of(model, (inputs.requires_grad_(), targets))
            time.sleep(PAUSE)
            outputs.backward()
            dist.send(inputs.grad, 0)
        optimizer.step()
        yield outputs.sum()


def hugging_face():
    import transformers

    config = transformers.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
    )
    texts = [{"input_ids": torch.randint(50, (8,)), "labels": index % 2} for index in range(STEPS * BATCH)]
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH // 2,
            gradient_accumulation_steps=2,
            num_train_epochs=1,
            use_cpu=True,
            eval_strategy="steps",
            eval_steps=5,
            save_steps=5,
            logging_steps=1,
            report_to=[],
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            transformers.BertForSequenceClassification(config),
            settings,
            train_dataset=texts,
            eval_dataset=texts[:24],
        )
        with contextlib.redirect_stdout(sys.stderr):
            trainer.train()
    yield from (parameter.sum() for parameter in trainer.model.parameters())


def lightning():
    import lightning

    losses = []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = net()

        def training_step(self, batch):
            losses.append(loss_of(self.model, batch))
            return losses[-1]

        def validation_step(self, batch):
            loss_of(self.model, batch)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        trainer = lightning.Trainer(
            default_root_dir=folder, max_epochs=4, accelerator="cpu", logger=False, enable_progress_bar=False
        )
        trainer.fit(
            Module(), DataLoader(Numbers(STEPS * BATCH // 4), BATCH), DataLoader(Numbers(3 * BATCH), BATCH)
        )
    yield from losses


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:]:
        torch.manual_seed(RANK)
        losses = [loss.item().hex() for loss in globals()[name]()]
        if RANK == 0:
            print(name, *losses)
    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()
