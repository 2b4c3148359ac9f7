"""What holds the training thread up now and then: checkpoints and compilation."""

from __future__ import annotations

import io
from threading import get_ident
from time import thread_time
from typing import Any, Tuple

from . import optimizers, steps
from .counters import written_bytes
from .ledger import CHECKPOINT, COMPILATION

Token = Tuple[int, float, int]
"""The phase to resume, the thread's CPU time, and the bytes written so far."""


def begin(phase: int) -> Token | None:
    own = steps.current()
    if get_ident() != own.thread:
        return None
    optimizers.catch_up()
    before = own.pause(phase)
    return None if before is None else (before, thread_time(), written_bytes())


def end(token: Token, _result: Any = None) -> None:
    own = steps.current()
    if own.phase == CHECKPOINT:
        own.counts().checkpoints = 1.0
        own.counts().checkpoint_cpu_seconds += thread_time() - token[1]
        own.counts().checkpoint_bytes += written_bytes() - token[2]
    own.resume(token[0])


def begin_checkpoint(_args: tuple[Any, ...], _kwargs: dict[str, Any]) -> Token | None:
    return begin(CHECKPOINT)


def begin_save(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Token | None:
    """Pickling a tensor calls torch.save too, and so do queues and object collectives."""
    in_memory = any(isinstance(each, io.BytesIO) for each in args[1:2])
    pickles = in_memory and kwargs.get("_use_new_zipfile_serialization") is False
    return None if pickles else begin(CHECKPOINT)


def begin_compilation(_args: tuple[Any, ...], _kwargs: dict[str, Any]) -> Token | None:
    own = steps.current()
    before = own.pause(COMPILATION) if get_ident() == own.thread else None
    return None if before is None else (before, 0.0, 0)
