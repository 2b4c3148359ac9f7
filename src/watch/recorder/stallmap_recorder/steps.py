"""Follows the training thread from phase to phase, and cuts its time into steps.

A step ends with its last optimizer, which is known only once the next one begins. So logging, evaluation and
checkpoints count to the step that they delay.
"""

from __future__ import annotations

import atexit
import ctypes
import os
from threading import get_ident
from time import monotonic, process_time, thread_time
from typing import Any

from . import calls, forward_hook, safety
from .channel import Channel
from .counters import RunQueue, collection_seconds, collections
from .fetches import Fetch
from .ledger import (
    AFTER_BACKWARD,
    BACKWARD,
    BETWEEN,
    CHECKPOINT,
    COMPUTE,
    DATA,
    EARLY_WAIT,
    EPOCH,
    EVALUATION,
    INFERENCE,
    READY,
    WAIT,
    Ledger,
    Mark,
    Row,
)
from .pulse import Pulse
from .shared_files import BEAT, PHASE, ROWS

MOST_MARKS = 4096
MOST_BATCHES_UNUSED = 2
# A mark that comes sooner after the last reading of the run queue cannot have waited for longer than this.
QUEUE_PERIOD = 250e-6
LEAST_BLOCK = 1e-3


class Feed:
    """Something that gives batches, and what they have been used for."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.trains = self.evaluates = False


class Span:
    """Requests to one feed, until it is known whether its batches are for training."""

    def __init__(self, feed: Feed, start: int) -> None:
        self.feed, self.start = feed, start
        self.row = Row()
        self.fetches: list[Fetch] = []
        self.used = False
        self.evaluates = feed.evaluates


class Steps:
    def __init__(self) -> None:
        self.thread = get_ident()
        self.run_queue = RunQueue()
        self.channel = Channel()
        self.pulse = Pulse()
        self.ledger = Ledger(self.channel.write_step)
        self.row = Row()
        self.phase = BETWEEN
        self.in_backward = 0
        self.by_marks = False
        self.count = 0
        self._queued, self._queue_due = self.run_queue.seconds(), 0.0
        self._marks = [Mark(BETWEEN, monotonic(), self._queued)]
        self._span: Span | None = None
        self._cut = 0  # the mark that the last optimizer left, if there was one in this step
        self._next_row = Row()  # what has been counted since
        self._fetches: list[Fetch] = []
        self._stepped: set[int] = set()
        self._waited = self._inferred = self._inferred_before = self._fed = self._sized = False
        self._cpu = process_time()
        self._left_pass = 0.0  # the CPU time then, if the last mark ended a pass

    def adopt(self) -> bool:
        """Whether this thread is the training thread. The first that trains is."""
        if get_ident() == self.thread:
            return True
        if not self.count and not self._cut and not self.in_backward:
            self.thread, self.run_queue = get_ident(), RunQueue()
            self._queued = self._marks[-1].queued = self.run_queue.seconds()
        return get_ident() == self.thread

    def mark(self, phase: int) -> None:
        now = monotonic()
        if now > self._queue_due:
            self._queued, self._queue_due = self.run_queue.seconds(), now + QUEUE_PERIOD
        mark = Mark(phase, now, self._queued)
        if self._left_pass:
            last = self._marks[-1]
            if now > last.time + LEAST_BLOCK:
                mark.blocked = now - last.time - (mark.queued - last.queued) - (self._work() - self._left_pass)
            self._left_pass = 0.0
        if collections:
            mark.collected = collection_seconds()
        if self.ledger.events is not None:
            self.ledger.events.stamp(mark)
        self._marks.append(mark)
        header = self.pulse.header
        header[BEAT] = now
        header[PHASE] = self.phase = phase

    def beat(self) -> None:
        self.pulse.header[BEAT], self.pulse.header[PHASE] = monotonic(), self.phase

    def last_mark(self) -> Mark:
        return self._marks[-1]

    def leave_pass(self, phase: int) -> None:
        """The loop may compute from here on, such as the loss. Where it blocks, as on a log, it does not."""
        self.resume(phase)
        self._left_pass = self._work()

    def _work(self) -> float:
        """A CPU computes on any thread. Beside a GPU, NCCL's threads poll, as one that waits for it does."""
        return process_time() if self.ledger.events is None else thread_time()

    def counts(self) -> Row:
        """The row of the step that the present moment belongs to."""
        return self._next_row if self._cut else self.row

    def pause(self, phase: int) -> int | None:
        """Returns the phase to resume; None if the present one already holds this time."""
        before = self.phase
        if before >= DATA:
            return None
        if phase == WAIT and before <= COMPUTE and before != AFTER_BACKWARD and not self._waited:
            # It takes up the ranks' lateness, which the later ones then do not show.
            phase, self._waited = EARLY_WAIT, before == COMPUTE
        self.mark(phase)
        return before

    def resume(self, phase: int) -> None:
        self.mark(phase)
        if len(self._marks) > MOST_MARKS:
            self._hand_over()

    def request(self, feed: Feed, phase: int, without_gradients: bool) -> Span | None:
        """The training thread begins to wait for a batch."""
        if self.phase >= DATA or self.in_backward or get_ident() != self.thread:
            return None
        forward_hook.arm(False)
        if self._cut:
            self._close()
        span = self._span
        if span is None:
            if len(self._marks) > 1:
                self._relabel(INFERENCE, EVALUATION, 0)
        elif span.used or span.evaluates or span.feed is not feed:
            self._end_span(span)
            span = None
        if span is None:
            span = self._span = Span(feed, len(self._marks))
        if without_gradients or (span.row.batches > MOST_BATCHES_UNUSED and not feed.trains):
            span.evaluates = True
        self.mark(phase)
        return span

    def deliver(self, got_batch: bool, at_epoch: bool) -> None:
        if at_epoch:
            self._relabel(DATA, EPOCH, self._last_start(DATA))
        self._fed = self._fed or got_batch
        self.resume(READY if got_batch else BETWEEN)
        forward_hook.arm(True)

    def forward(self, trains: bool) -> bool:
        """A forward pass begins. Returns whether a later one is still of interest."""
        if self.phase not in (BETWEEN, READY, AFTER_BACKWARD, INFERENCE) or self.in_backward:
            return self.phase >= DATA
        if self._cut and not self._fed:
            self._close()
        if self._span is not None:
            self._span.used = True
            self._span.evaluates = not trains
        if not trains:
            if self.phase != INFERENCE:
                self.resume(INFERENCE)
            return self._span is None and not self._fed
        if self.phase == INFERENCE:
            # What every step does is part of training, such as a teacher's pass.
            self._relabel(INFERENCE, COMPUTE if self._inferred_before else EVALUATION, 0)
            self._inferred = True
        self.resume(COMPUTE)
        return False

    def may_evaluate(self) -> bool:
        """Whether the latest batch is from a feed that has never been trained on."""
        return self._span is not None and not self._span.feed.trains

    def lacks_size(self) -> bool:
        span = self._span
        if span is None:
            return self.phase == COMPUTE and not self._fed and not self._sized
        return (
            self.phase == COMPUTE and not span.row.elements and not (span.fetches and span.fetches[-1].elements)
        )

    def note_size(self, samples: float, elements: float) -> None:
        """From the model's inputs, where no loader has told it."""
        span = self._span
        row = span.row if span else self.row
        if not (span and (row.samples or (span.fetches and span.fetches[-1].samples))):
            row.samples += samples
        row.elements += elements
        self._sized = elements > 0

    def begin_backward(self) -> None:
        forward_hook.arm(False)
        self._trained()
        self.counts()._backwards += 1
        self._sized = False
        self.mark(BACKWARD)

    def end_backward(self) -> None:
        self.leave_pass(AFTER_BACKWARD)
        forward_hook.arm(True)

    def begin_optimizer(self, key: int) -> None:
        if key in self._stepped and not self.by_marks:
            self._close()
        elif self._cut and self.phase == BETWEEN:
            self.mark(COMPUTE)

    def end_optimizer(self, key: int) -> None:
        for mark in reversed(self._marks):
            if mark.phase == AFTER_BACKWARD:
                mark.phase = COMPUTE
            elif mark.phase == BACKWARD:
                break
        if self.by_marks:
            self.mark(AFTER_BACKWARD)
        else:
            self._stepped.add(key)
            self._end_work()

    def end_marked_step(self, samples: float) -> None:
        self.by_marks = True
        if self.phase >= DATA or self.in_backward:
            return
        self._end_work()
        self.row._marked_samples = samples
        self._close()

    def finish(self) -> None:
        if self._cut:
            self._close()
        self.ledger.settle()
        self.pulse.finish()

    def _end_work(self) -> None:
        if not self.count:
            self.pulse.open()
        self._trained()
        self.mark(BETWEEN)
        self._cut = len(self._marks) - 1
        if self._next_row.__dict__:
            self.row.add(self._next_row)
            self._next_row = Row()
        forward_hook.arm(True)

    def _trained(self) -> None:
        """The batches that have come were for training."""
        span, self._span = self._span, None
        if span is None:
            return
        span.feed.trains, span.feed.evaluates = True, False
        self.channel.feed = span.feed.settings
        self._count(span)
        if span.evaluates:
            self._relabel(INFERENCE, COMPUTE, span.start)
        if not span.used:
            # No hook saw the forward pass, so it began when the batch had come.
            self._relabel(READY, COMPUTE, self._last_start(DATA, EPOCH))

    def _count(self, span: Span) -> None:
        self.row.add(span.row)
        self._fetches += span.fetches

    def _end_span(self, span: Span) -> None:
        self._span = None
        if not span.evaluates:
            self._count(span)
            return
        span.feed.evaluates = True
        # One mark stands for a whole evaluation, however long, but for its checkpoints.
        kept = self._marks[: max(span.start, 1)]
        for mark in self._marks[len(kept) :]:
            mark.phase = CHECKPOINT if mark.phase == CHECKPOINT else EVALUATION
            if mark.phase != kept[-1].phase:
                kept.append(mark)
        self._marks = kept

    def _last_start(self, *phases: int) -> int:
        at = len(self._marks) - 1
        while at > 0 and self._marks[at].phase not in phases:
            at -= 1
        return at

    def _relabel(self, old: int, new: int, start: int) -> None:
        for mark in self._marks[start:]:
            if mark.phase == old:
                mark.phase = new

    def _close(self) -> None:
        done, self._marks = self._marks[: self._cut + 1], self._marks[self._cut :]
        row, self.row, self._next_row = self.row, self._next_row, Row()
        before, self._cpu = self._cpu, process_time()
        row.main_cpu_seconds = self._cpu - before
        self._cut = 0
        self._stepped.clear()
        self._inferred_before = self._inferred
        self._waited = self._inferred = self._fed = False
        self.count += 1
        self.pulse.header[ROWS] = self.count
        fetches, self._fetches = self._fetches, []
        self.ledger.add(done, row, fetches, True)

    def _hand_over(self) -> None:
        """Keeps memory bounded in a very long step, and in a job that has none."""
        if self._cut:
            self._close()
        done, self._marks = self._marks, self._marks[-1:]
        if self._span is not None:
            self._span.start = 0
            self._fetches += self._span.fetches
            self._span.fetches = []
        fetches, self._fetches = self._fetches, []
        self.ledger.add(done, self.row, fetches, False)


_steps: Steps | None = None


def current() -> Steps:
    """A forked process begins afresh."""
    global _steps
    if _steps is None:
        _steps = Steps()
    return _steps


def _forget() -> None:
    global _steps
    forward_hook.arm(False)
    # A forked process that frees a CUDA event aborts, so the parent's are kept for good.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_steps))
    _steps = None
    calls.Traffic.__init__(calls.traffic)


def _finish() -> None:
    if _steps is not None:
        _steps.finish()


os.register_at_fork(after_in_child=lambda: safety.attempt(_forget))
atexit.register(safety.attempt, _finish)
