"""From the moments at which a step changes phase to the seconds that each phase cost the device."""

from __future__ import annotations

import operator
from collections import deque
from typing import Any, Callable, Sequence

from .calls import Call
from .fetches import Fetch

# The gaps, in which the training process runs code that no hook knows: after an optimizer's step, after a
# batch has come, and after a backward pass.
BETWEEN, READY, AFTER_BACKWARD = range(3)
# INFERENCE is a forward pass without gradients, until it is known to be part of training or of evaluation.
COMPUTE, BACKWARD, INFERENCE = range(3, 6)
# Nothing breaks into these. EPOCH is a loader's start or end.
DATA, EPOCH, EARLY_WAIT, WAIT, CHECKPOINT, COMPILATION, EVALUATION = range(6, 13)
PHASES = 13
# Booking several steps at once takes much less than each alone, when the job has had the caches in between.
PERIOD, MOST_WAITING = 0.25, 16


class Mark:
    """The start of a phase. On a GPU it has an event, and says whether the device had run out of work."""

    __slots__ = ("blocked", "calls", "collected", "drained", "event", "phase", "queued", "time")

    def __init__(self, phase: int, time: float, queued: float) -> None:
        self.phase, self.time, self.queued = phase, time, queued
        self.collected = 0.0  # seconds of garbage collection since the mark before
        self.blocked = 0.0  # and those in which the loop neither ran nor could, if that mark ended a pass
        self.event: Any = None
        self.drained = True
        self.calls: Any = None  # those that are made here, and those that are waited for


class Row:
    """One step. watch/rows.cpp describes the columns."""

    step_seconds = data_wait_seconds = handover_seconds = epoch_wait_seconds = restart_seconds = 0.0
    restart_cpu_seconds = copy_wait_seconds = compute_seconds = backward_seconds = reduce_wait_seconds = 0.0
    early_wait_seconds = host_seconds = ready_seconds = gc_seconds = cpu_wait_seconds = 0.0
    checkpoint_cpu_seconds = checkpoint_bytes = 0.0
    checkpoint_seconds = evaluation_seconds = compile_seconds = unseen_seconds = main_cpu_seconds = 0.0
    samples = batches = epochs = checkpoints = elements = tensor_bytes = batch_bytes = storage_bytes = 0.0
    prep_cpu_seconds = prep_queue_seconds = blocked_seconds = worker_cpu_seconds = 0.0
    caught_up = collectives = opaque_collectives = exchanges = collective_bytes = 0.0
    # Not stored.
    _marked_samples = _spent = _backwards = _first_fetch_seconds = 0.0
    _calls: Sequence[Call] = ()
    _key: object = None  # by which they know their step

    def add(self, other: Row) -> None:
        own = self.__dict__
        if not own:
            own.update(other.__dict__)
            return
        for name, value in other.__dict__.items():
            own[name] = own.get(name, 0.0) + value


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
        self._waiting: deque[tuple[list[Mark], Row, list[Fetch], bool]] = deque()
        self._due = 0.0
        self._lead = 0.0  # how far the host was ahead of the device

    def add(self, marks: list[Mark], row: Row, fetches: list[Fetch], ends_step: bool) -> None:
        """The last mark only ends the run, and begins the next."""
        self._waiting.append((marks, row, fetches, ends_step))
        if marks[-1].time > self._due or len(self._waiting) >= MOST_WAITING or not ends_step:
            self._due = marks[-1].time + PERIOD
            self.settle()

    def settle(self) -> None:
        events = self.events
        if events is not None and not events.usable():
            return
        while self._waiting:
            marks, row, fetches, ends_step = self._waiting[0]
            if events is not None and not all(mark.event is None or mark.event.query() for mark in marks[::-1]):
                return
            self._waiting.popleft()
            self._book(marks, row)
            for fetch in fetches:
                _add_fetch(row, fetch)
            if events is not None:
                events.spare += [mark.event for mark in marks[:-1] if mark.event is not None]
            if ends_step:
                self._write(_closed(row))

    def _book(self, marks: list[Mark], row: Row) -> None:
        # By phase: the device's time, without its waits for a CPU or a collection; and its own work in that.
        spent, worked = [0.0] * PHASES, [0.0] * PHASES
        start, phase = marks[0], -1
        for end in marks[1:]:
            # What follows a save belongs to it, such as an fsync and a rename.
            phase = CHECKPOINT if phase == CHECKPOINT and start.phase == BETWEEN else start.phase
            whole = idle = end.time - start.time
            queued = end.queued - start.queued
            if start.event is not None and end.event is not None:
                on_host, whole = whole, start.event.elapsed_time(end.event) * 1e-3
                # The device waited only for what the host took beyond its lead.
                idle = min(max(on_host - self._lead, 0.0), whole)
                self._lead = 0.0 if end.drained else max(self._lead + whole - on_host, 0.0)
                worked[phase] += whole - idle
                if phase > AFTER_BACKWARD:
                    queued = 0.0
                if phase == BACKWARD:
                    row.caught_up = float(end.drained)
            if end.collected and phase <= DATA:
                collected = min(end.collected, idle)
                row.gc_seconds += collected
                whole, idle = whole - collected, idle - collected
            if queued and (phase <= INFERENCE or EARLY_WAIT <= phase <= WAIT):
                queued = min(queued, idle)
                row.cpu_wait_seconds += queued
                whole -= queued
            # A wait inside a collective that no hook sees would look the same.
            if end.blocked > 0 and phase == COMPUTE and end.drained and not row.opaque_collectives:
                blocked = min(end.blocked, idle, whole)
                spent[BETWEEN] += blocked
                whole -= blocked
            spent[phase] += whole
            if start.calls is not None:
                _time_calls(row, start.calls, spent, worked, whole)
            start = end
        _charge(row, spent, worked)


def _time_calls(row: Row, calls: Any, spent: list[float], worked: list[float], wait: float) -> None:
    """At the end of a wait that is in `spent` already."""
    until = row._spent + sum(spent) + row.gc_seconds + row.cpu_wait_seconds
    compute = row.compute_seconds + spent[COMPUTE] + spent[BACKWARD] + spent[INFERENCE]
    compute += worked[BETWEEN] + worked[AFTER_BACKWARD]
    timed: list[Call] = vars(row).setdefault("_calls", [])
    vars(row).setdefault("_key", object())
    for call in calls[0]:
        call.step, call.posted_at, call.posted_compute = row._key, until - wait, compute
        timed.append(call)
    for call in calls[1]:
        if call.step is not row._key:
            if call.peer >= 0 or call.step is None:
                continue
            # Every rank made it in the step before.
            call = Call(call.operation, call.group, call.size)
            timed.append(call)
        call.wait_from, call.wait_until, call.waited_compute = until - wait, until, compute


def _charge(row: Row, spent: list[float], worked: list[float]) -> None:
    in_gaps, for_copies = worked[BETWEEN] + worked[AFTER_BACKWARD], worked[READY] + worked[DATA] + worked[EPOCH]
    ready, at_epoch = spent[READY] - worked[READY], spent[EPOCH] - worked[EPOCH]
    row._spent += sum(spent)
    row.host_seconds += spent[BETWEEN] + spent[AFTER_BACKWARD] - in_gaps + ready
    row.ready_seconds += ready
    row.copy_wait_seconds += for_copies
    row.compute_seconds += spent[COMPUTE] + spent[BACKWARD] + spent[INFERENCE] + in_gaps
    row.backward_seconds += spent[BACKWARD]
    row.data_wait_seconds += spent[DATA] - worked[DATA] + at_epoch
    row.epoch_wait_seconds += at_epoch
    row.early_wait_seconds += spent[EARLY_WAIT]
    row.reduce_wait_seconds += spent[WAIT]
    row.checkpoint_seconds += spent[CHECKPOINT]
    row.compile_seconds += spent[COMPILATION]
    row.evaluation_seconds += spent[EVALUATION]


def _add_fetch(row: Row, fetch: Fetch) -> None:
    row.samples += fetch.samples
    row.elements += fetch.elements
    row.tensor_bytes += fetch.tensor_bytes
    row.batch_bytes += fetch.read_bytes
    row.storage_bytes += fetch.storage_bytes
    row.prep_cpu_seconds += fetch.cpu_seconds
    row.prep_queue_seconds += fetch.queue_seconds
    row.worker_cpu_seconds += fetch.process_cpu_seconds
    row.blocked_seconds += max(fetch.seconds - fetch.cpu_seconds - fetch.queue_seconds, 0.0)


def _closed(row: Row) -> Row:
    row.samples = row._marked_samples or row.samples
    row.step_seconds = row._spent + row.gc_seconds + row.cpu_wait_seconds
    if not row.batches:
        # Whatever feeds this job did so in the gaps.
        row.unseen_seconds, row.host_seconds = row.host_seconds, 0.0
    row.backward_seconds /= max(row._backwards, 1.0)
    row.handover_seconds = min(row.handover_seconds, row.data_wait_seconds - row.epoch_wait_seconds)
    row.restart_seconds = max(row.epoch_wait_seconds - row._first_fetch_seconds, 0.0)
    return row
