"""The waits for other ranks, and each collective's group, sequence number and size."""

from __future__ import annotations

import os
import socket
import sys
from threading import get_ident
from typing import Any, Callable

from . import batches, facts, safety, steps
from .ledger import AFTER_BACKWARD, COMPUTE, INFERENCE, WAIT
from .shared_files import FOLDER

OPERATIONS = (
    *("all_reduce", "all_reduce_coalesced", "reduce", "broadcast", "gather", "scatter", "barrier"),
    *("all_gather", "all_gather_into_tensor", "all_gather_single", "all_gather_coalesced"),
    *("reduce_scatter", "reduce_scatter_tensor", "reduce_scatter_single", "all_to_all", "all_to_all_single"),
    *("monitored_barrier", "send", "recv", "isend", "irecv", "batch_isend_irecv"),
)
POINT_TO_POINT = OPERATIONS[-5:]
SETTLED_STEP = 3
CHECK_EVERY = 32


class _State:
    inside = False
    beside_compute = False  # some run on streams of their own, as FSDP's do
    accounted = -1  # the groups' sequence numbers, summed, if every collective had been seen
    opaque = 0  # in the last passes that were checked


_state = _State()


def _c10d() -> Any:
    return sys.modules.get("torch.distributed.distributed_c10d")


def inside_backward() -> bool:
    """On a GPU, the backward pass has a thread of its own."""
    return bool(steps.current().in_backward and sys.modules["torch"]._C._current_graph_task_id() != -1)


def on_training_path() -> bool:
    return get_ident() == steps.current().thread or inside_backward()


def _sequence(group: Any) -> int:
    try:
        return int(group._get_sequence_number_for_group())
    except RuntimeError as error:
        if safety.from_signal_handler(error):
            raise
        return 0  # its back end does not count


def _total() -> int:
    c10d = _c10d()
    return sum(map(_sequence, list(c10d._world.pg_map))) if c10d else 0


def begin_work(own: steps.Steps) -> None:
    """Collectives that no hook sees show in the sequence numbers. A job has them in every step or in none."""
    count = own.count
    if _state.accounted < 0 and (count < CHECK_EVERY or count % CHECK_EVERY == 0):
        _state.accounted = _total()


def _begin_wait(operation: str = "") -> int | None:
    own = steps.current()
    if own.ledger.events is not None and not own.ledger.events.on_stream():
        _state.beside_compute = True
        if operation.startswith("all_gather") and own.phase <= AFTER_BACKWARD:
            # FSDP fetches the parameters of a forward pass, whose start no hook sees in a job that compiles.
            own.forward(sys.modules["torch"].is_grad_enabled())
        return None
    return own.pause(WAIT)


def _bytes_in(argument: Any) -> int:
    """A list can have a tensor for each rank, which is more than are measured."""
    size, measured = batches.measure(argument)[2], batches.MOST_PARTS - 1
    return size * len(argument) // measured if type(argument) is list and len(argument) > measured else size


def begin_call(operation: str) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _state.inside or not on_training_path():
            return None
        c10d = _c10d()
        given = (*args, *kwargs.values())
        group = next((each for each in given if isinstance(each, c10d.ProcessGroup)), c10d.GroupMember.WORLD)
        if group is None:
            return None
        sizes = [size for size in map(_bytes_in, given) if size] or [0]
        # Only the root of these has the whole.
        size = min(sizes) * group.size() if operation in ("gather", "scatter") else max(sizes)
        _state.inside = True
        return operation, group, _sequence(group), size, _begin_wait(operation)

    return begin


def end_call(token: Any, _result: Any) -> None:
    operation, group, before, size, phase = token
    own, sequence = steps.current(), _sequence(group)
    _state.inside = False
    if phase is not None:
        own.resume(phase)
    if _state.accounted >= 0:
        _state.accounted += sequence - before
    # Of a group with several back ends, only one is counted.
    _note(own, group, sequence if sequence > before else 0, operation, [size])
    if operation in POINT_TO_POINT:
        own.counts().opaque_collectives += 1


def _note(own: steps.Steps, group: Any, sequence: int, operation: str, sizes: list[int]) -> None:
    """Collectives of one kind in a row, from that sequence number on."""
    row = own.counts()
    row.collectives += len(sizes)
    row.collective_bytes += sum(sizes)
    own.channel.write_calls(
        own.count + (row is not own.row), facts.group_name(group), sequence, operation, sizes
    )


def begin_wait(_args: tuple[Any, ...], _kwargs: dict[str, Any]) -> int | None:
    return _begin_wait() if on_training_path() else None


def begin_stream_wait(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> int | None:
    own = steps.current()
    events = own.ledger.events
    if not _state.beside_compute or events is None or not COMPUTE <= own.phase <= INFERENCE:
        return None
    return own.pause(WAIT) if args[0] == events.stream and on_training_path() else None


def end_wait(phase: int, _result: Any) -> None:
    steps.current().resume(phase)


def end_work(own: steps.Steps, model: Any) -> None:
    """`model` is the DDP model that has sent its buckets, which it does from C++."""
    buckets = 0
    if model is not None:
        group, sizes = model.process_group, facts.bucket_bytes(model, own.count <= SETTLED_STEP)
        # It may end with a map of the parameters that were used.
        buckets = len(sizes) + bool(model.find_unused_parameters)
        last = _sequence(group)
        _note(own, group, max(last - buckets + 1, 0), "all_reduce", sizes)
    if _state.accounted >= 0:
        # Until DDP has settled its buckets, their number is not known.
        _state.opaque = max(_total() - _state.accounted - buckets, 0) if own.count >= SETTLED_STEP else 0
        _state.accounted = -1
    if _state.opaque:
        own.counts().opaque_collectives += _state.opaque


def before_first_group(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    facts.note_meeting_place(args[1] if len(args) > 1 else kwargs.get("init_method"))
    level, path = _nccl_setting("NCCL_DEBUG"), _nccl_setting("NCCL_DEBUG_FILE")
    if not level and not path and not _nccl_setting("NCCL_DEBUG_SUBSYS"):
        level, path = "INFO", os.path.join(FOLDER, "nccl-%h-%p.log")
        # Not through os.environ, so that the job does not see a setting that it did not make.
        for name, value in (("NCCL_DEBUG", "INFO"), ("NCCL_DEBUG_SUBSYS", "INIT"), ("NCCL_DEBUG_FILE", path)):
            os.putenv(name, value)
    host = socket.gethostname().partition(".")[0]
    if path and level.upper() in ("INFO", "TRACE"):
        facts.nccl_log = os.path.abspath(path.replace("%h", host).replace("%p", str(os.getpid())))
        facts.nccl_mark = f"{host}:{os.getpid()}:"


def _nccl_setting(name: str) -> str:
    if name in os.environ:
        return os.environ[name]
    for path in (os.environ.get("NCCL_CONF_FILE") or os.path.expanduser("~/.nccl.conf"), "/etc/nccl.conf"):
        if os.access(path, os.R_OK):
            with open(path, errors="replace") as file:
                for line in file:
                    if line.startswith(name + "="):
                        return line.partition("=")[2].strip()
    return ""
