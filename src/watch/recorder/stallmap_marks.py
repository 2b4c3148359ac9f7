"""Optional marks for `stallmap watch`, where it cannot see a job's steps, data or checkpoints by itself.

They do nothing in a job that is not watched. This file needs nothing else, and may be copied.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Batch = TypeVar("Batch")


def step(samples: int) -> None:
    """Ends a step in which this rank trained on so many samples. Optimizers then no longer end steps."""
    _tell("step", samples)


@contextmanager
def data() -> Iterator[None]:
    """Around the wait for one batch."""
    token = _tell("begin_data")
    try:
        yield
    finally:
        _tell("end_data", token)


def batches(loader: Iterable[Batch]) -> Iterator[Batch]:
    """The loader's batches, with each wait marked."""
    with data():
        source = iter(loader)
    while True:
        with data():
            try:
                batch = next(source)
            except StopIteration:
                return
        yield batch


@contextmanager
def checkpoint() -> Iterator[None]:
    """Around the pause for a checkpoint."""
    token = _tell("begin_checkpoint")
    try:
        yield
    finally:
        _tell("end_pause", token)


@contextmanager
def evaluation() -> Iterator[None]:
    """Around work that is not training, and is to be shown apart."""
    token = _tell("begin_evaluation")
    try:
        yield
    finally:
        _tell("end_pause", token)


def _tell(what: str, *arguments: object) -> object:
    recorder = sys.modules.get("stallmap_recorder")
    return recorder.mark(what, *arguments) if recorder else None
