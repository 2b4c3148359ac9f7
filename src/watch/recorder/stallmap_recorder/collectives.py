"""The waits for other ranks, and each collective's group, sequence number and size."""

from __future__ import annotations

import sys
from threading import get_ident
from typing import Any, Callable, Sequence

from . import batches, calls, facts, steps
from .calls import Call, traffic
from .ledger import AFTER_BACKWARD, COMPILATION, COMPUTE, INFERENCE, WAIT

OPERATIONS = (
    *("all_reduce", "all_reduce_coalesced", "reduce", "broadcast", "gather", "scatter", "barrier"),
    *("all_gather", "all_gather_into_tensor", "all_gather_single", "all_gather_coalesced"),
    *("reduce_scatter", "reduce_scatter_tensor", "reduce_scatter_single", "all_to_all", "all_to_all_single"),
    *("monitored_barrier", "send", "recv", "isend", "irecv", "batch_isend_irecv"),
)
POINT_TO_POINT = OPERATIONS[-5:]
# With the place of the group among the arguments.
FUNCTIONAL = {
    **dict.fromkeys(("broadcast", "all_reduce", "all_gather_tensor", "all_gather_single"), 2),
    **dict.fromkeys(("reduce_scatter_tensor", "reduce_scatter_single"), 3),
    **dict.fromkeys(("all_to_all_single", "all_to_all_single_autograd"), 3),
}
SETTLED_STEP = 3
CHECK_EVERY = 32
LEAST_ACTIVATION_BYTES = 1024

Hook = Callable[["tuple[Any, ...]", "dict[str, Any]"], Any]


class _State:
    inside = False
    beside_compute: str | None = None  # the group of the last that ran on a stream of its own, as FSDP's do
    accounted = -1  # the groups' sequence numbers, summed, if every collective had been seen
    opaque = 0  # in the last passes that were checked
    functional: Sequence[Call] = ()  # the last of those, until its result is used


_state = _State()


def _c10d() -> Any:
    return sys.modules.get("torch.distributed.distributed_c10d")


def inside_backward() -> bool:
    """On a GPU, the backward pass has a thread of its own."""
    return bool(steps.current().in_backward and sys.modules["torch"]._C._current_graph_task_id() != -1)


def on_training_path() -> bool:
    return get_ident() == steps.current().thread or inside_backward()


def _total() -> int:
    c10d = _c10d()
    return sum(map(facts.sequence, list(c10d._world.pg_map))) if c10d else 0


def begin_work(own: steps.Steps) -> None:
    """Collectives that no hook sees show in the sequence numbers. A job has them in every step or in none."""
    count = own.count
    if _state.accounted < 0 and (count < CHECK_EVERY or count % CHECK_EVERY == 0):
        _state.accounted = _total()


def wait_for(awaited: Sequence[Call], made: bool = False) -> tuple[int | None, Any]:
    """Returns the phase to resume, and the mark of the wait if its calls are to be timed."""
    own = steps.current()
    traffic.awaited = awaited
    phase = own.pause(WAIT)
    if phase is None or not traffic.dependent:
        return phase, None
    mark = own.last_mark()
    mark.calls = (awaited if made else (), awaited)
    return phase, mark


def _beside_compute(own: steps.Steps) -> bool:
    return own.ledger.events is not None and not own.ledger.events.on_stream()


def _bytes_in(argument: Any) -> int:
    """A list can have a tensor for each rank, which is more than are measured."""
    size, measured = batches.measure(argument)[2], batches.MOST_PARTS - 1
    return size * len(argument) // measured if type(argument) is list and len(argument) > measured else size


def _begin_messages(operation: str, group: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    first = args[0] if args else kwargs.get("tensor", kwargs.get("p2p_op_list"))
    if operation == "batch_isend_irecv":
        parts = [each for each in first if isinstance(each, _c10d().P2POp)] if type(first) is list else []
        if not parts:
            return None
        group = parts[0].group or group
        name = facts.group_name(group)
        made = [calls.message(each.op.__name__[-4:], name, _bytes_in(each.tensor), each.peer) for each in parts]
        return _begin(operation, group, made)
    name = "dst" if operation.endswith("send") else "src"
    peer = args[1] if len(args) > 1 else kwargs.get(name)
    if peer is None and kwargs.get("group_" + name) is not None:
        peer = list(_c10d()._world.pg_group_ranks[group])[kwargs["group_" + name]]
    return _begin(
        operation, group, [calls.message(operation[-4:], facts.group_name(group), _bytes_in(first), peer)]
    )


def _begin(operation: str, group: Any, made: list[Call]) -> Any:
    own = steps.current()
    _state.inside = True
    before = traffic.sequence_before = facts.sequence(group)
    if _beside_compute(own):
        _state.beside_compute = made[0].group
        if operation.startswith("all_gather") and own.phase <= AFTER_BACKWARD:
            # FSDP fetches the parameters of a forward pass, whose start no hook sees in a job that compiles.
            own.forward(sys.modules["torch"].is_grad_enabled())
        traffic.awaited = made
        return operation, group, made, before, None, None
    if own.phase == COMPUTE and not own.counts()._backwards and "reduce" in operation:
        made[0].in_forward = made[0].size >= LEAST_ACTIVATION_BYTES
    if operation in POINT_TO_POINT or "to_all" in operation or made[0].in_forward or _is_part(group):
        traffic.dependent = True
        own.counts().exchanges += len(made)
    return (operation, group, made, before, *wait_for(made, True))


def _is_part(group: Any) -> bool:
    return bool(1 < group.size() < _c10d().GroupMember.WORLD.size())


def begin_call(operation: str) -> Hook:
    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _state.inside or not on_training_path():
            return None
        c10d = _c10d()
        given = (*args, *kwargs.values())
        group = next((each for each in given if isinstance(each, c10d.ProcessGroup)), c10d.GroupMember.WORLD)
        outside = c10d.GroupMember.NON_GROUP_MEMBER
        if group is None or any(type(each) is type(outside) and each == outside for each in given):
            return None
        if operation in POINT_TO_POINT:
            return _begin_messages(operation, group, args, kwargs)
        sizes = [size for size in map(_bytes_in, given) if size] or [0]
        # Only the root of these has the whole.
        size = min(sizes) * group.size() if operation in ("gather", "scatter") else max(sizes)
        return _begin(operation, group, [Call(operation, facts.group_name(group), size)])

    return begin


def end_call(token: Any, result: Any) -> None:
    operation, group, made, before, phase, mark = token
    own, sequence = steps.current(), facts.sequence(group)
    _state.inside, traffic.awaited, traffic.sequence_before = False, (), -1
    works = result if type(result) is list else [result]
    if works and isinstance(works[0], _c10d().Work):
        for at, work in enumerate(works):
            traffic.by_work[work] = made[at : at + 1] if len(works) == len(made) else made
        if mark is not None:
            mark.calls = (made, ())
    elif operation == "recv" and made[0].peer < 0 and type(result) is int:
        made[0].peer = calls.message("recv", made[0].group, 0, result).peer
    if phase is not None:
        own.resume(phase)
    if _state.accounted >= 0:
        _state.accounted += sequence - before
    if operation in POINT_TO_POINT:
        traffic.counted_messages[made[0].group] += sequence - before
        for call in made:
            _note(own, group, 0, call.operation, [call.size])
    else:
        # Of a group with several back ends, only one is counted.
        _note(own, group, sequence if sequence > before else 0, operation, [made[0].size])


def begin_functional(operation: str, place: int, name_of: Callable[[Any], str]) -> Hook:
    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _state.inside or not on_training_path() or steps.current().phase == COMPILATION:
            return None
        try:
            name = name_of(args[place] if len(args) > place else kwargs["group"])
        except (ValueError, AssertionError, KeyError):
            return None  # PyTorch is about to tell the job
        group = next((each for each, own in _c10d()._world.pg_names.items() if own == name), None)
        tensor = args[0] if args else kwargs["self"]
        size = int(tensor.numel() * tensor.element_size())
        if group is None:
            return None
        return _begin(
            operation, group, [Call(operation, name, size * group.size() if "gather" in operation else size)]
        )

    return begin


def end_functional(token: Any, result: Any) -> None:
    operation, _, made, _, _, mark = token
    if "to_all" in operation and not isinstance(result, BaseException):
        made[0].size = max(made[0].size, int(result.numel() * result.element_size()))
    if hasattr(result, "trigger_wait"):
        _state.functional = made
        if mark is not None:
            mark.calls = (made, ())
    end_call(token, None)


def _note(own: steps.Steps, group: Any, sequence: int, operation: str, sizes: list[int]) -> None:
    """Collectives of one kind in a row, from that sequence number on."""
    row = own.counts()
    row.collectives += len(sizes)
    row.collective_bytes += sum(sizes)
    own.channel.write_calls(
        own.count + (row is not own.row), facts.group_name(group), sequence, operation, sizes
    )


def _begin_wait(awaited: Sequence[Call]) -> tuple[int | None] | None:
    if _state.inside or not on_training_path():
        return None
    if _beside_compute(steps.current()):
        _state.beside_compute = _state.beside_compute or facts.group_name(_c10d().GroupMember.WORLD)
        return None
    return wait_for(awaited)[:1]


def begin_wait(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> tuple[int | None] | None:
    return None if _state.inside else _begin_wait(traffic.by_work.pop(args[0], ()))


def begin_tensor_wait(_args: tuple[Any, ...], _kwargs: dict[str, Any]) -> tuple[int | None] | None:
    awaited, _state.functional = _state.functional, ()
    return _begin_wait(awaited)


def begin_stream_wait(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> tuple[int | None] | None:
    own = steps.current()
    events = own.ledger.events
    if _state.beside_compute is None or events is None or not COMPUTE <= own.phase <= INFERENCE:
        return None
    if args[0] != events.stream or not on_training_path():
        return None
    return wait_for([Call("wait", _state.beside_compute, 0)], True)[:1]


def end_wait(token: tuple[int | None], _result: Any) -> None:
    traffic.awaited = ()
    if token[0] is not None:
        steps.current().resume(token[0])


def wait_for_buckets(model: Any) -> None:
    """Those that DDP has sent from C++."""
    if _is_part(model.process_group):
        traffic.dependent = True
        steps.current().counts().exchanges += 1
    wait_for([Call("all_reduce", facts.group_name(model.process_group), 0)], True)


def end_work(own: steps.Steps, model: Any) -> None:
    """`model` is the DDP model that has sent its buckets, which it does from C++."""
    buckets, traffic.awaited = 0, ()
    if model is not None:
        group, sizes = model.process_group, facts.bucket_bytes(model, own.count <= SETTLED_STEP)
        # It may end with a map of the parameters that were used.
        buckets = len(sizes) + bool(model.find_unused_parameters)
        last = facts.sequence(group)
        _note(own, group, max(last - buckets + 1, 0), "all_reduce", sizes)
    if _state.accounted >= 0:
        # Until DDP has settled its buckets, their number is not known.
        _state.opaque = max(_total() - _state.accounted - buckets, 0) if own.count >= SETTLED_STEP else 0
        _state.accounted = -1
    if _state.opaque:
        own.counts().opaque_collectives += _state.opaque
