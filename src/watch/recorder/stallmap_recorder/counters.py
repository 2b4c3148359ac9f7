"""What the kernel counts for a thread, and how long the garbage collector holds every thread up."""

from __future__ import annotations

import gc
import os
from collections import deque
from functools import partial
from time import monotonic


def _open(path: str) -> int | None:
    try:
        return os.open(path, os.O_RDONLY | os.O_CLOEXEC)
    except OSError:
        return None  # the kernel was built without it


class RunQueue:
    """Of the thread that makes it."""

    def __init__(self) -> None:
        self._file = _open("/proc/thread-self/schedstat")

    def seconds(self) -> float:
        """For which it was ready to run and had no CPU, be it for other threads or for a quota."""
        return 0.0 if self._file is None else int(os.pread(self._file, 80, 0).split()[1]) * 1e-9


class Reads:
    """Of the thread that makes it, or of its whole process."""

    def __init__(self, whole_process: bool) -> None:
        self._file = _open("/proc/self/io" if whole_process else "/proc/thread-self/io")
        self._own = 0

    def totals(self) -> tuple[int, int]:
        """The bytes that reads returned, and those that the page cache had to fetch."""
        if self._file is None:
            return 0, 0
        text = os.pread(self._file, 400, 0)
        words = text.split()
        before, self._own = self._own, self._own + len(text)
        return int(words[1]) - before, int(words[9])


def written_bytes() -> int:
    """By the whole process, since a checkpoint's files may be written on other threads."""
    file = _open("/proc/self/io")
    if file is None:
        return 0
    with open(file, "rb", buffering=0) as counts:
        return int(counts.read(400).split()[3])


# Each collection adds four moments: its start twice, and its end twice.
collections: deque[float] = deque(maxlen=4096)


def time_collections() -> None:
    """The callback is made of built-ins alone. In one written in Python, a signal that came during a collection
    would be handled, and the handler's exception dropped, be it a KeyboardInterrupt."""
    noting = map(bool, map(collections.append, iter(monotonic, -1.0)))
    gc.callbacks.append(partial(min, key=partial(next, noting)))


def collection_seconds() -> float:
    """Since it was last asked."""
    seconds, take = 0.0, collections.popleft
    while len(collections) >= 4:
        start, _, _, end = take(), take(), take(), take()
        seconds += end - start
    return seconds
