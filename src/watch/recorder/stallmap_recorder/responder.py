"""A thread that sleeps until the sampler asks what a process that stands still is doing."""

from __future__ import annotations

import _thread
import contextlib
import faulthandler
import mmap
import os
import signal
import sys
import threading
from types import FrameType
from typing import Callable

from . import shared_files
from .shared_files import FOLDER, THREAD, THREAD_IDENT

# If another thread keeps Python's lock, the sampler sends this to the responder's thread alone.
STACK_SIGNAL = signal.SIGRTMAX - 3
MOST_FRAMES = 64
_stack_file = ""


def start(path: str, memory: mmap.mmap, more: Callable[[], None] | None = None) -> None:
    """For the calling thread. Opening `path`.ask has its stack written, and then `more` called."""
    global _stack_file
    follow_thread(memory)
    with contextlib.suppress(FileExistsError):
        os.mkfifo(path + ".ask", 0o600)
    if signal.getsignal(STACK_SIGNAL) == signal.SIG_DFL:
        _stack_file = path + ".frozen"
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND | os.O_CLOEXEC
        faulthandler.register(STACK_SIGNAL, os.open(_stack_file, flags, 0o600))
    # Unlike threading's, this thread is in none of the job's lists.
    _thread.start_new_thread(_serve, (path, memory, more))


def follow_thread(memory: mmap.mmap) -> None:
    shared_files.put(memory, THREAD, threading.get_native_id())
    shared_files.put(memory, THREAD_IDENT, threading.get_ident())


def yield_signal(args: tuple[object, ...], _kwargs: dict[str, object]) -> None:
    """If the job takes the signal for itself, the sampler must not send it."""
    if args[:1] == (STACK_SIGNAL,):
        with contextlib.suppress(OSError):
            os.unlink(_stack_file)


def write(path: str, text: str) -> None:
    with open(path + ".new", "w", encoding="utf-8", errors="replace") as file:
        file.write(text)
    os.rename(path + ".new", path)


def _serve(path: str, memory: mmap.mmap, more: Callable[[], None] | None) -> None:
    # Whatever goes wrong here costs only the answer.
    with contextlib.suppress(Exception):
        signal.pthread_sigmask(
            signal.SIG_SETMASK, set(range(1, 32)) | set(range(signal.SIGRTMIN, STACK_SIGNAL))
        )
        with open("/proc/thread-self/comm", "w") as name:
            name.write("stallmap")
        while True:
            with open(path + ".ask", "rb", buffering=0) as question:
                question.read()
            with contextlib.suppress(Exception):
                write(path + ".stack", _stack(shared_files.get(memory, THREAD_IDENT)))
                if more is not None:
                    more()


def _stack(ident: int) -> str:
    frames = sys._current_frames()
    lines = _lines(frames.get(ident))
    if lines and "_engine_run_backward" in lines[-1]:
        # On a GPU, the pass goes on in a thread that Python did not start.
        known = {ident, threading.get_ident(), *(thread.ident for thread in threading.enumerate())}
        lines += [line for other, frame in frames.items() if other not in known for line in _lines(frame)]
    return "".join(lines[-MOST_FRAMES:])


def _lines(frame: FrameType | None) -> list[str]:
    lines = []
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(FOLDER):
            lines.append(f"{code.co_filename}:{frame.f_lineno} in {code.co_name}\n")
        frame = frame.f_back
    return lines[::-1]
