"""A training process's signs of life, from which the sampler tells a hang from a long pause."""

from __future__ import annotations

import json
import mmap
import os
import sys
from typing import Any

from . import facts, forward_hook, open_calls, responder, shared_files
from .shared_files import HEADER_BYTES, PHASE

FINISHED = -1  # in place of a phase


class Pulse:
    """It has no file until the process has joined a group or taken a step."""

    def __init__(self) -> None:
        self.header: Any = [0.0] * 8
        self._memory: mmap.mmap | None = None
        self._path = ""

    def open(self, timeout: float = 0.0) -> None:
        """`timeout` is that of the job's collectives, if it has set one."""
        if self._memory is not None:
            responder.follow_thread(self._memory)
            return
        self._path = shared_files.name_for("pulse", os.getpid())
        responder.write(self._path + ".json", json.dumps({"timeout": timeout, **facts.place_in_job()}))
        self._memory = shared_files.create(self._path, HEADER_BYTES)
        self.header = memoryview(self._memory).cast("d")
        responder.start(self._path, self._memory, self._answer)

    def finish(self) -> None:
        self.header[PHASE] = FINISHED

    def _answer(self) -> None:
        # A model that is run by hand, as to generate text, is a sign of life too.
        forward_hook.arm(True)
        c10d = sys.modules.get("torch.distributed.distributed_c10d")
        if c10d is not None and c10d.is_initialized():
            responder.write(self._path + ".dump", json.dumps(open_calls.dump(c10d)))
