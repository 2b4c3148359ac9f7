"""What each batch costs to make, measured in the loader's worker or the training process that makes it."""

from __future__ import annotations

import builtins
import io
import mmap
import os
import sys
from threading import get_ident, get_native_id
from time import monotonic, process_time, thread_time
from typing import Any, NamedTuple

from . import batches, responder, shared_files
from .counters import Reads, RunQueue
from .shared_files import FETCHING, HEADER_BYTES, PARENT, ROWS, Ring


class Fetch(NamedTuple):
    ended: float
    seconds: float
    cpu_seconds: float
    queue_seconds: float
    process_cpu_seconds: float
    """Of a whole worker since its last batch, with the hand-over."""
    start_seconds: float
    """What a worker spent on a CPU or waiting for one before its first batch."""
    read_bytes: float
    storage_bytes: float
    samples: float
    elements: float
    tensor_bytes: float


FETCHES = Ring(ROWS, HEADER_BYTES, len(Fetch._fields), 128)
FOLDER_BYTES = 1024
MOST_PATHS = 256
READS_EVERY = 7
# The looks at the run queue are reads too, and a worker reads its requests from a pipe.
OWN_READ_BYTES = 1024


class Meter:
    """For one thread. Asking for its reads costs more than all else, so that is done once a batch in a worker,
    which reads nothing else, and around one batch in a few in the training process."""

    def __init__(self, in_worker: bool) -> None:
        self.thread = get_native_id()
        self.owner = get_ident()
        self._in_worker = in_worker
        self._queue, self._reads = RunQueue(), Reads(in_worker)
        self._totals: tuple[int, int] | None = self._reads.totals()
        self._read = self._fetched = self._count = 0
        self._process_cpu = process_time()
        self._start_seconds = thread_time() + self._queue.seconds() if in_worker else 0.0

    def begin(self) -> tuple[float, float, float]:
        if not self._in_worker:
            self._totals = (
                self._reads.totals() if self._count < READS_EVERY or self._count % READS_EVERY == 0 else None
            )
            self._count += 1
        return self._queue.seconds(), thread_time(), monotonic()

    def end(self, began: tuple[float, float, float], batch: Any, samples: int) -> Fetch:
        """Without a count of samples, the batch's length is taken."""
        now, cpu, queued = monotonic(), thread_time() - began[1], self._queue.seconds() - began[0]
        if self._totals is not None:
            (read, fetched), self._totals = self._totals, self._reads.totals()
            self._read, self._fetched = self._totals[0] - read, self._totals[1] - fetched
            if self._read < OWN_READ_BYTES + 16 * samples * self._in_worker:
                self._read = 0
        length, elements, size = batches.measure(batch)
        process_cpu, start_seconds, self._start_seconds = cpu, self._start_seconds, 0.0
        if self._in_worker:
            before, self._process_cpu = self._process_cpu, process_time()
            process_cpu = self._process_cpu - before
        seconds, samples = now - began[2], samples or length
        return Fetch(
            now,
            seconds,
            cpu,
            queued,
            process_cpu,
            start_seconds,
            self._read,
            self._fetched,
            samples,
            elements,
            size,
        )


class Worker:
    """A loader's worker, as it sees itself."""

    def __init__(self) -> None:
        parent = sys.modules["multiprocessing"].parent_process()
        self.meter = Meter(in_worker=True)
        self.count = 0
        path = shared_files.name_for("worker", os.getpid())
        self._memory = shared_files.create(path, FETCHES.end + FOLDER_BYTES)
        shared_files.put(self._memory, PARENT, parent.pid if parent else os.getppid())
        responder.start(path, self._memory)

    def fetching(self, thread: int) -> None:
        shared_files.put(self._memory, FETCHING, thread)

    def write(self, fetch: Fetch) -> None:
        FETCHES.write(self._memory, self.count, fetch)
        self.count += 1

    def write_folder(self, folder: str) -> None:
        name = os.fsencode(folder)
        if len(name) < FOLDER_BYTES:
            self._memory[FETCHES.end : FETCHES.end + len(name)] = name


def folder_in(memory: mmap.mmap) -> str:
    return memory[FETCHES.end :].rstrip(b"\0").decode(errors="replace")


class Opens:
    """Notes which files a data set opens, for the length of one batch."""

    def __init__(self) -> None:
        self._paths: list[str] = []
        self._original = original = builtins.open

        def noting(file: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(file, (str, os.PathLike)) and len(self._paths) < MOST_PATHS:
                self._paths.append(str(file))
            return original(file, *args, **kwargs)

        self._noting: Any = noting
        self._modules: list[Any] = [module for module in (builtins, io) if module.open is original]
        for module in self._modules:
            module.open = noting

    def folder(self, dataset: Any) -> str:
        """The data set's own `root` if it has one, and else the folder that holds all those files."""
        for module in self._modules:
            if module.open is self._noting:
                module.open = self._original
        for _ in range(4):
            own = getattr(dataset, "__dict__", {})
            root = own.get("root")
            if isinstance(root, (str, os.PathLike)) and os.path.isdir(root):
                return os.path.abspath(root)
            dataset = own.get("dataset")
        # A new worker's responder opens a file of the recorder's while the first batch is made.
        system = ("/proc/", "/sys/", "/etc/", sys.prefix + "/lib", sys.base_prefix + "/lib")
        others = (*system, shared_files.FOLDER + "/")
        paths = [path for path in map(os.path.abspath, self._paths) if not path.startswith(others)]
        folder = os.path.commonpath([os.path.dirname(path) for path in paths]) if paths else ""
        return folder if folder != "/" else ""
