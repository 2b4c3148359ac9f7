"""What holds the training thread up now and then: checkpoints and compilation."""

from __future__ import annotations

import io
from threading import get_ident
from typing import Any

from . import optimizers, steps
from .ledger import CHECKPOINT, COMPILATION


def begin(phase: int) -> int | None:
    own = steps.current()
    if get_ident() != own.thread:
        return None
    optimizers.catch_up()
    return own.pause(phase)


def end(phase: int, _result: Any = None) -> None:
    steps.current().resume(phase)


def begin_checkpoint(_args: tuple[Any, ...], _kwargs: dict[str, Any]) -> int | None:
    return begin(CHECKPOINT)


def begin_save(args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | None:
    """Pickling a tensor calls torch.save too, and so do queues and object collectives."""
    in_memory = any(isinstance(each, io.BytesIO) for each in args[1:2])
    pickles = in_memory and kwargs.get("_use_new_zipfile_serialization") is False
    return None if pickles else begin(CHECKPOINT)


def begin_compilation(_args: tuple[Any, ...], _kwargs: dict[str, Any]) -> int | None:
    own = steps.current()
    return own.pause(COMPILATION) if get_ident() == own.thread else None
