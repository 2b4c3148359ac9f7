"""From the moments at which a step changes phase to the seconds that each phase cost the device."""

from __future__ import annotations

import operator
from collections import deque
from typing import Any, Callable

# The gaps, in which the training process runs code that no hook knows: after an optimizer's step, after a
# batch has come, and after a backward pass.
BETWEEN, READY, AFTER_BACKWARD = range(3)
# INFERENCE is a forward pass without gradients, until it is known to be part of training or of evaluation.
COMPUTE, BACKWARD, INFERENCE = range(3, 6)
# Nothing breaks into these but garbage collection into the first. EPOCH is a loader's start or end.
DATA, EPOCH, EARLY_WAIT, WAIT, CHECKPOINT, COLLECTION, COMPILATION, EVALUATION = range(6, 14)


class Mark:
    """The start of a phase. On a GPU it has an event, and says whether the device had run out of work."""

    __slots__ = ("drained", "event", "phase", "queued", "time")

    def __init__(self, phase: int, time: float, queued: float) -> None:
        self.phase, self.time, self.queued = phase, time, queued
        self.event: Any = None
        self.drained = True


class Row:
    """One step. watch/rows.cpp describes the columns."""

    step_seconds = data_wait_seconds = handover_seconds = epoch_wait_seconds = restart_seconds = 0.0
    restart_cpu_seconds = copy_wait_seconds = compute_seconds = backward_seconds = reduce_wait_seconds = 0.0
    early_wait_seconds = host_seconds = ready_seconds = gc_seconds = cpu_wait_seconds = 0.0
    checkpoint_seconds = evaluation_seconds = compile_seconds = unseen_seconds = main_cpu_seconds = 0.0
    samples = batches = epochs = checkpoints = elements = tensor_bytes = batch_bytes = storage_bytes = 0.0
    prep_cpu_seconds = prep_queue_seconds = blocked_seconds = worker_cpu_seconds = 0.0
    caught_up = collectives = opaque_collectives = collective_bytes = 0.0
    # Not stored.
    _backwards = _first_fetch_seconds = 0.0

    def add(self, other: Row) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


COLUMNS = [name for name, value in vars(Row).items() if isinstance(value, float) and name[0] != "_"]
values_of = operator.attrgetter(*COLUMNS)


class Events:
    """Times a GPU without ever waiting for it. An event ends when the work before it has, or else at once."""

    def __init__(self, cuda: Any, device: Any) -> None:
        self._cuda, self.device = cuda, device
        self.stream = cuda.current_stream(device)
        self.spare: list[Any] = []

    def follow_stream(self) -> None:
        if not self._cuda.is_current_stream_capturing():
            self.stream = self._cuda.current_stream(self.device)

    def on_stream(self) -> bool:
        return bool(self._cuda.current_stream(self.device) == self.stream)

    def usable(self) -> bool:
        """A query would spoil the capture of a graph."""
        return not self._cuda.is_current_stream_capturing()

    def stamp(self, mark: Mark) -> None:
        if self.usable():
            mark.drained = self.stream.query()
            mark.event = self.spare.pop() if self.spare else self._cuda.Event(enable_timing=True)
            mark.event.record(self.stream)


class Ledger:
    """Takes runs of marks in order, and gives each step to `write` once the device has finished it."""

    def __init__(self, write: Callable[[Row], None]) -> None:
        self.events: Events | None = None
        self._write = write
        self._waiting: deque[tuple[list[Mark], Row, bool]] = deque()
        self._lead = 0.0  # how far the host was ahead of the device

    def add(self, marks: list[Mark], row: Row, ends_step: bool) -> None:
        """The last mark only ends the run, and begins the next."""
        self._waiting.append((marks, row, ends_step))
        events = self.events
        if events is not None and not events.usable():
            return
        while self._waiting:
            marks, row, ends_step = self._waiting[0]
            if events is not None and not all(mark.event is None or mark.event.query() for mark in marks[::-1]):
                return
            self._waiting.popleft()
            self._book(marks, row)
            if events is not None:
                events.spare += [mark.event for mark in marks[:-1] if mark.event is not None]
            if ends_step:
                self._write(_closed(row))

    def _book(self, marks: list[Mark], row: Row) -> None:
        start, phase = marks[0], -1
        for end in marks[1:]:
            # What follows a save belongs to it, such as an fsync and a rename.
            phase = CHECKPOINT if phase == CHECKPOINT and start.phase == BETWEEN else start.phase
            whole = idle = end.time - start.time
            queued = min(end.queued - start.queued, whole)
            if start.event is not None and end.event is not None:
                on_host, whole = whole, start.event.elapsed_time(end.event) * 1e-3
                # The device waited only for what the host took beyond its lead.
                idle = min(max(on_host - self._lead, 0.0), whole)
                self._lead = 0.0 if end.drained else max(self._lead + whole - on_host, 0.0)
                queued = min(queued, idle) if phase <= AFTER_BACKWARD else 0.0
                if phase == BACKWARD:
                    row.caught_up = float(end.drained)
            row.step_seconds += whole
            _charge(row, phase, whole, idle, queued)
            start = end


def _charge(row: Row, phase: int, whole: float, idle: float, queued: float) -> None:
    if phase <= AFTER_BACKWARD:
        row.cpu_wait_seconds += queued
        row.host_seconds += idle - queued
        if phase == READY:
            row.ready_seconds += idle - queued
            row.copy_wait_seconds += whole - idle
        else:
            row.compute_seconds += whole - idle
    elif phase <= INFERENCE:
        row.cpu_wait_seconds += queued
        row.compute_seconds += whole - queued
        if phase == BACKWARD:
            row.backward_seconds += whole - queued
    elif phase <= EPOCH:
        row.data_wait_seconds += idle
        row.copy_wait_seconds += whole - idle
        if phase == EPOCH:
            row.epoch_wait_seconds += idle
    elif phase <= WAIT:
        row.cpu_wait_seconds += queued
        if phase == WAIT:
            row.reduce_wait_seconds += whole - queued
        else:
            row.early_wait_seconds += whole - queued
    elif phase == CHECKPOINT:
        row.checkpoint_seconds += whole
    elif phase == COLLECTION:
        row.gc_seconds += whole
    elif phase == COMPILATION:
        row.compile_seconds += whole
    else:
        row.evaluation_seconds += whole


def _closed(row: Row) -> Row:
    if not row.batches:
        # Whatever feeds this job did so in the gaps.
        row.unseen_seconds, row.host_seconds = row.host_seconds, 0.0
    row.backward_seconds /= max(row._backwards, 1.0)
    row.handover_seconds = min(row.handover_seconds, row.data_wait_seconds - row.epoch_wait_seconds)
    row.restart_seconds = max(row.epoch_wait_seconds - row._first_fetch_seconds, 0.0)
    return row
