"""The recorder's side of stallmap_marks."""

from __future__ import annotations

import sys
from typing import Any

from . import loaders, optimizers, pauses, steps
from .ledger import CHECKPOINT, DATA, EVALUATION
from .safety import attempt

__all__ = ["attempt"]

_feed = steps.Feed({"kind": "marked", "num_workers": 0})


def step(samples: Any) -> None:
    own = steps.current()
    if own.adopt():
        own.end_marked_step(float(samples))


def begin_data() -> Any:
    own, torch = steps.current(), sys.modules.get("torch")
    optimizers.catch_up()
    span = own.request(_feed, DATA, torch is not None and not torch.is_grad_enabled())
    if span is None:
        return None
    meter = loaders.process.own_meter()
    own.channel.fetching(meter.thread)
    return span, meter, meter.begin()


def end_data(token: Any) -> None:
    if token is None:
        return
    span, meter, began = token
    span.fetches.append(meter.end(began, None, 0))
    span.row.batches += 1
    steps.current().channel.fetching(0)
    steps.current().deliver(True, False)


def begin_checkpoint() -> pauses.Token | None:
    return pauses.begin(CHECKPOINT)


def begin_evaluation() -> pauses.Token | None:
    return pauses.begin(EVALUATION)


def end_pause(token: pauses.Token | None) -> None:
    if token is not None:
        pauses.end(token)
