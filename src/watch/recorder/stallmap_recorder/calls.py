"""One call to other ranks, from when it is made until it has been waited for."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any, Sequence


class Call:
    """Its times are the device's, from the start of the step. It has only its group's name, so that
    the job can destroy the group."""

    peer = -1
    number = 0  # of a message, among those between its two ranks
    in_forward = False
    step: Any = None  # the key of the step that it was booked in
    posted_at = posted_compute = 0.0
    wait_from = wait_until = waited_compute = -1.0

    def __init__(self, operation: str, group: str, size: int) -> None:
        self.operation, self.group, self.size = operation, group, size


class Traffic:
    def __init__(self) -> None:
        self.awaited: Sequence[Call] = ()
        self.sequence_before = -1  # of the group, while a call is being made
        self.by_work: weakref.WeakKeyDictionary[Any, Sequence[Call]] = weakref.WeakKeyDictionary()
        self.messages: Counter[tuple[str, str, int]] = Counter()
        # What messages have added to each group's sequence number, which then differs from rank to rank.
        self.counted_messages: Counter[str] = Counter()
        # Whether the ranks do more than meet all together, so that each call's times are needed.
        self.dependent = False


traffic = Traffic()


def message(operation: str, group: str, size: int, peer: int | None) -> Call:
    call = Call(operation, group, size)
    if peer is not None:
        call.peer = int(peer)
        traffic.messages[group, operation, call.peer] += 1
        call.number = traffic.messages[group, operation, call.peer]
    return call
