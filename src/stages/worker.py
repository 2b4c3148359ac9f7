"""A prep worker: python3 -c THIS MODULE FUNCTION pickled|bytes. stallmap starts one for each prep thread.

A request is a sample's size, sent over the socket; its bytes are in the shared file. The reply is a status,
the size of the result, which replaces the sample in that file, and the microseconds of CPU of its children.
"""

from __future__ import annotations

import faulthandler
import fcntl
import importlib
import os
import pickle
import resource
import select
import shutil
import signal
import struct
import sys
import tempfile
import traceback
from typing import Any, Callable, Iterator

SOCKET, SHARED, LIFELINE = 3, 4, 5
DONE, REJECTED, RAISED = range(3)


class Sample(bytes):
    """The largest image of a sample, or else its largest part. The whole is in `fields` for a tar, with
    WebDataset's keys, and in `record` for a TFRecord."""

    fields: dict[str, Any]
    record: bytes


def tar_sample(payload: bytes, members: list[Any]) -> Sample:
    sample = Sample(payload)
    sample.fields = {}
    for path, content in zip(members[::2], members[1::2]):
        folder, _, name = os.fsdecode(path).rpartition("/")
        stem, _, suffix = name.partition(".")
        sample.fields["__key__"] = f"{folder}/{stem}".lstrip("/")
        sample.fields[suffix.lower()] = payload if content is None else content
    return sample


def record_sample(record: bytes, start: int, size: int) -> Sample:
    sample = Sample(memoryview(record)[start : start + size])
    sample.record = record
    return sample


def load(module: str, name: str) -> Callable[[Any], Any]:
    if module.endswith(".py"):
        folder, file = os.path.split(os.path.abspath(module))
        sys.path.insert(0, folder)
        module = file[: -len(".py")]
    found: Any = importlib.import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    if not callable(found):
        raise TypeError(f"{name} is a {type(found).__name__}, not a function")
    function: Callable[[Any], Any] = found
    return function


def buffers(result: Any) -> Iterator[memoryview]:
    """The bytes that a loader would collate. Numbers and text are labels, too small to count."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, (tuple, list)):
        if result and isinstance(result[0], (int, float)) and isinstance(result[-1], (int, float)):
            yield memoryview(bytes(8 * len(result)))
        else:
            for part in result:
                yield from buffers(part)
    elif hasattr(result, "detach"):
        # NumPy lacks some of PyTorch's types, such as bfloat16.
        flat = result.detach().cpu().contiguous().reshape(-1)
        yield memoryview(flat.view(sys.modules["torch"].uint8).numpy())
    elif not isinstance(result, (int, float, str, type(None))):
        try:
            view = memoryview(result)
        except TypeError:
            if not hasattr(result, "tobytes"):
                raise TypeError(f"a {type(result).__name__} cannot go in a batch") from None
            view = memoryview(result.tobytes())
        yield view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def reply(status: int, result: Any = None) -> None:
    size = 0
    for view in buffers(result):
        while view:
            written = os.pwrite(SHARED, view, size)
            size += written
            view = view[written:]
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    os.write(SOCKET, struct.pack("QQQ", status, size, int(1e6 * (children.ru_utime + children.ru_stime))))


def leave_nothing() -> None:
    """Gives the function a temporary folder, and starts a guardian that removes it and ends the process group.
    That is no child of this process, for which the function might wait."""
    os.environ["TMPDIR"] = tempfile.tempdir = folder = tempfile.mkdtemp(prefix="stallmap-prep-")
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        os.close(SOCKET)
        if not os.fork():
            # A read that blocks would keep the kernel from sending the signal.
            select.select([LIFELINE], [], [])
            # What the function has mounted there is not ours to remove.
            with open("/proc/self/mountinfo", "rb") as mounts:
                if os.fsencode(os.path.basename(folder)) not in mounts.read():
                    shutil.rmtree(folder, ignore_errors=True)
            os.killpg(0, signal.SIGKILL)
    finally:
        os._exit(0)


def main() -> None:
    # The kernel ends this process group when stallmap's end of the lifeline closes, whatever it is doing.
    os.setpgid(0, 0)
    fcntl.fcntl(LIFELINE, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(LIFELINE, fcntl.F_SETFL, os.O_ASYNC)
    # Slurm signals every process of a job. It is for stallmap to stop in order.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)
    for descriptor in (SOCKET, SHARED, LIFELINE):
        os.set_inheritable(descriptor, False)
    module, name, form = sys.argv[1:]
    del sys.argv[1:]
    try:
        leave_nothing()
        function = load(module, name)
        reply(DONE)
        while request := os.read(SOCKET, 8):
            sample = os.pread(SHARED, struct.unpack("Q", request)[0], 0)
            result = function(pickle.loads(sample) if form == "pickled" else sample)
            reply(REJECTED if result is None else DONE, result)
    except BaseException as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        reply(RAISED, "".join(traceback.format_exception(type(error), error, frames)).encode(errors="replace"))


main()
