"""What a training process hands to the wrapper: its steps, its latest collectives, and facts about itself."""

from __future__ import annotations

import json
import mmap
import os
import time
from typing import Any, Sequence

from . import facts, shared_files
from .calls import Call
from .ledger import COLUMNS, Row, values_of
from .shared_files import COLLECTIVES, FETCHING, HEADER_BYTES, ROWS, Ring

# A row has its number at both ends, so that the reader can tell one that is being written.
STEPS = Ring(ROWS, HEADER_BYTES, len(COLUMNS) + 2, 4096)
CALLS = Ring(COLLECTIVES, STEPS.end, 5, 512)
EXCHANGES = Ring(ROWS, HEADER_BYTES, 11, 32768)
REFRESH_STEPS = 1024


class Channel:
    """It makes no file until the process has taken a step, so helpers and launchers leave none."""

    def __init__(self) -> None:
        self.feed: dict[str, Any] = {}
        self.device: Any = None
        self.operations: dict[str, int] = {}
        self.groups: dict[str, int] = {}
        self._memory: mmap.mmap | None = None
        self._exchange_memory: mmap.mmap | None = None
        self._path = ""
        self._facts = ""
        self._started = time.time()
        self._steps = self._calls = self._exchanges = self._names = 0

    def write_step(self, row: Row) -> None:
        number = self._steps
        if row._calls and self._memory is not None:
            self._write_exchanges(row._calls)
        names = len(self.operations) + len(self.groups)
        if number & (number - 1) == 0 or number % REFRESH_STEPS == 0 or names != self._names:
            self._names = names
            self._write_facts()
        if self._memory is None:
            self._memory = shared_files.create(self._path, CALLS.end)
        STEPS.write(self._memory, number, (number, *values_of(row), number))
        self._steps += 1

    def write_calls(self, step: int, group: str, sequence: int, operation: str, sizes: list[int]) -> None:
        if self._memory is None:
            return
        group_number = self.groups.setdefault(group, len(self.groups))
        operation_number = self.operations.setdefault(operation, len(self.operations))
        for size in sizes:
            CALLS.write(self._memory, self._calls, (step, group_number, sequence, operation_number, size))
            self._calls += 1
            sequence = sequence and sequence + 1

    def _write_exchanges(self, calls: Sequence[Call]) -> None:
        if self._exchange_memory is None:
            self._exchange_memory = shared_files.create(self._path + ".exchanges", EXCHANGES.end)
        for call in calls:
            group = self.groups.setdefault(call.group, len(self.groups))
            operation = self.operations.setdefault(call.operation, len(self.operations))
            what = (self._steps, group, operation, call.peer, call.size, call.in_forward)
            times = (call.posted_at, call.posted_compute, call.wait_from, call.wait_until, call.waited_compute)
            EXCHANGES.write(self._exchange_memory, self._exchanges, (*what, *times))
            self._exchanges += 1

    def fetching(self, thread: int) -> None:
        """Has the wrapper look at what that thread is blocked in; 0 for none."""
        if self._memory is not None:
            shared_files.put(self._memory, FETCHING, thread)

    def _write_facts(self) -> None:
        self._path = self._path or shared_files.name_for("trainer", os.getpid())
        text = json.dumps(
            {
                "columns": COLUMNS,
                "started": self._started,
                "loader": self.feed,
                "call_operations": list(self.operations),
                "call_groups": list(self.groups),
                **facts.gather(self.device),
            }
        )
        if text != self._facts:
            self._facts = text
            with open(self._path + ".new", "w") as file:
                file.write(text)
            os.rename(self._path + ".new", self._path + ".json")
