"""PyTorch's DataLoader: the training thread's waits, and which fetch each batch came from."""

from __future__ import annotations

import mmap
import os
import sys
import weakref
from threading import get_ident
from time import monotonic, thread_time
from typing import Any

from . import optimizers, shared_files, steps
from .fetches import FETCHES, Fetch, Meter, Opens, Worker, folder_in
from .ledger import DATA, EPOCH
from .shared_files import ROWS
from .steps import Feed


class Pass:
    """A loader's iterator, as the training process sees it."""

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.first = True
        self._files: dict[int, mmap.mmap] = {}
        self._taken: dict[int, int] = {}
        self._turn = 0

    def restart(self) -> None:
        """Workers that persist drop what they had made ahead."""
        self.first, self._turn = True, 0
        self._taken = {pid: shared_files.get(memory, ROWS) for pid, memory in self._files.items()}

    def take(self, workers: list[Any]) -> Fetch | None:
        """Workers give their batches in turn, and one that has run out is passed over."""
        for _ in workers:
            pid = workers[self._turn % len(workers)].pid
            self._turn += 1
            memory = self._files.get(pid) or shared_files.attach(shared_files.name_for("worker", pid))
            if memory is None:
                continue
            self._files[pid] = memory
            taken = self._taken.get(pid, 0)
            if taken < shared_files.get(memory, ROWS):
                self._taken[pid] = taken + 1
                if not taken and not self.feed.settings["data"]:
                    self.feed.settings["data"] = folder_in(memory)
                return Fetch(*FETCHES.read(memory, taken))
        return None


class Process:
    """This process's part in loading."""

    def __init__(self) -> None:
        self.feeds: weakref.WeakKeyDictionary[Any, Feed] = weakref.WeakKeyDictionary()
        self.passes: weakref.WeakKeyDictionary[Any, Pass] = weakref.WeakKeyDictionary()
        self.worker: Worker | None = None
        self.meter: Meter | None = None
        self.fetching = False
        self.waiting: Pass | None = None
        self.fetched: Fetch | None = None

    def own_meter(self) -> Meter:
        if self.meter is None or self.meter.owner != get_ident():
            self.meter = Meter(in_worker=False)
        return self.meter


process = Process()
os.register_at_fork(after_in_child=lambda: Process.__init__(process))


def _feed_of(loader: Any) -> Feed:
    feed = process.feeds.get(loader)
    if feed is None:
        context = loader.multiprocessing_context
        method = (context or sys.modules["multiprocessing"]).get_start_method(allow_none=True)
        settings = {
            "kind": "iterable" if loader._dataset_kind else "map",
            "dataset": type(loader.dataset).__name__,
            "num_workers": int(loader.num_workers),
            "prefetch_factor": int(loader.prefetch_factor or 0),
            "persistent_workers": int(bool(loader.persistent_workers)),
            "pin_memory": int(bool(loader.pin_memory)),
            "batch_size": int(loader.batch_size or 0),
            "start_method": method or "",
            "data": "",
        }
        feed = process.feeds[loader] = Feed(settings)
    return feed


def _in_worker() -> bool:
    return sys.modules["torch.utils.data._utils.worker"]._worker_info is not None


def _request(feed: Feed, phase: int) -> steps.Span | None:
    if _in_worker():
        return None
    optimizers.catch_up()
    return steps.current().request(feed, phase, not sys.modules["torch"].is_grad_enabled())


def _effort() -> float:
    return thread_time() + steps.current().run_queue.seconds()


def note_iterator(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    process.passes[args[0]] = Pass(_feed_of(args[1] if len(args) > 1 else kwargs["loader"]))


def begin_epoch(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> Any:
    kept = getattr(args[0], "_iterator", None)
    if kept is not None and kept in process.passes:
        process.passes[kept].restart()
    span = _request(_feed_of(args[0]), EPOCH)
    return span and (span, _effort())


def end_epoch(token: Any, _result: Any) -> None:
    span, effort = token
    span.row.restart_cpu_seconds += _effort() - effort
    steps.current().deliver(False, False)


def begin_wait(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> Any:
    own = process.passes.get(args[0])
    span = own and _request(own.feed, DATA)
    if span is None:
        return None
    process.waiting, process.fetched = own, None
    return span, own, getattr(args[0], "_workers", None), monotonic()


def end_wait(token: Any, batch: Any) -> None:
    span, own, workers, began = token
    waited = monotonic() - began
    row, process.waiting = span.row, None
    if isinstance(batch, BaseException):
        if workers:
            row.restart_cpu_seconds += waited  # the workers are told to end, and are waited for
        steps.current().deliver(False, bool(workers))
        return
    first, own.first = own.first, False
    fetch = own.take(workers) if workers else process.fetched
    row.batches += 1
    if first:
        row.epochs += 1
    if fetch is None:
        row.samples += own.feed.settings["batch_size"]
    else:
        span.fetches.append(fetch)
        until_made = max(fetch.ended - began, 0.0)
        if first and workers:
            row._first_fetch_seconds += min(until_made, fetch.seconds)
            row.restart_cpu_seconds += fetch.start_seconds
        else:
            row.handover_seconds += waited - (until_made if workers else fetch.seconds)
    steps.current().deliver(True, first and bool(workers))


def begin_fetch(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> Any:
    if process.fetching:
        return None  # a data set with a loader of its own
    if _in_worker():
        worker = process.worker = process.worker or Worker()
        meter, is_first = worker.meter, worker.count == 0
        worker.fetching(meter.thread)
    elif process.waiting is not None and get_ident() == steps.current().thread:
        meter, is_first = (
            process.own_meter(),
            process.waiting.first and not process.waiting.feed.settings["data"],
        )
        steps.current().channel.fetching(meter.thread)
    else:
        return None
    process.fetching = True
    return args, meter, Opens() if is_first else None, meter.begin()


def end_fetch(token: Any, batch: Any) -> None:
    args, meter, opens, began = token
    fetcher, worker = args[0], process.worker
    process.fetching = False
    folder = opens.folder(fetcher.dataset) if opens else ""
    # An iterable data set's last batch can be shorter than was asked for.
    counted = fetcher.auto_collation and len(args) > 1 and not getattr(fetcher, "ended", False)
    samples = len(args[1]) if counted and hasattr(args[1], "__len__") else 0
    fetch = None if isinstance(batch, BaseException) else meter.end(began, batch, samples)
    if worker is not None:
        worker.fetching(0)
        if folder:
            worker.write_folder(folder)
        if fetch:
            worker.write(fetch)
    else:
        steps.current().channel.fetching(0)
        process.fetched = fetch
        if folder and process.waiting:
            process.waiting.feed.settings["data"] = folder
