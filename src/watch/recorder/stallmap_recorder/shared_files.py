"""The mapped files through which the recorder is read. watch/channel.hpp has the other side of their layout.

Workers end without finalising, and a job may be killed, so nothing waits in a buffer.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import struct

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
NUMBER = struct.Struct("d")
HEADER_BYTES = 128
# Places in the header, in numbers. The wrapper writes those from 8 on.
ROWS, COLLECTIVES, FETCHING, PARENT, BEAT, PHASE, THREAD, THREAD_IDENT = range(8)


def name_for(role: str, pid: int) -> str:
    """Containers can have the same process numbers."""
    return os.path.join(FOLDER, f"{role}-{os.stat('/proc/self/ns/pid').st_ino}-{pid}")


def create(path: str, size: int) -> mmap.mmap:
    """The lock tells the wrapper that this process lives, and its number. Closing the file would drop it."""
    descriptor = os.open(path + ".new", os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_CLOEXEC, 0o600)
    # A page that a full disk could not give would kill the process when it is first touched.
    os.posix_fallocate(descriptor, 0, size)
    memory = mmap.mmap(descriptor, size)
    fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.rename(path + ".new", path)
    return memory


def attach(path: str) -> mmap.mmap | None:
    """Another process's file, if it has made one."""
    try:
        with open(path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    except FileNotFoundError:
        return None


def put(memory: mmap.mmap, place: int, value: float) -> None:
    NUMBER.pack_into(memory, 8 * place, value)


def get(memory: mmap.mmap, place: int) -> int:
    return int(NUMBER.unpack_from(memory, 8 * place)[0])


class Ring:
    """The latest rows of numbers. The header counts all that were ever written."""

    def __init__(self, counter: int, start: int, columns: int, capacity: int) -> None:
        self._counter, self._start, self._capacity = counter, start, capacity
        self._row = struct.Struct(f"{columns}d")
        self.end = start + capacity * self._row.size

    def write(self, memory: mmap.mmap, number: int, values: tuple[float, ...]) -> None:
        self._row.pack_into(memory, self._start + number % self._capacity * self._row.size, *values)
        NUMBER.pack_into(memory, 8 * self._counter, number + 1)

    def read(self, memory: mmap.mmap, number: int) -> tuple[float, ...]:
        return self._row.unpack_from(memory, self._start + number % self._capacity * self._row.size)
