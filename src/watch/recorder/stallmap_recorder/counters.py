"""What the kernel counts for a thread."""

from __future__ import annotations

import os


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
