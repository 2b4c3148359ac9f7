"""The forward and backward passes, and with them the device that computes."""

from __future__ import annotations

import sys
from threading import get_ident
from typing import Any

from . import batches, collectives, facts, forward_hook, optimizers, safety, steps
from .ledger import BACKWARD, COMPUTE, DATA, WAIT, Events


def before_module(module: Any, args: tuple[Any, ...]) -> None:
    if safety.attempt(_forward, module, args, True) is not True:
        forward_hook.arm(False)


def _after_module(_module: Any, _args: Any, _result: Any) -> None:
    if not safety.is_compiling():
        forward_hook.unfollow()
        safety.attempt(end_forward)


def before_compiled(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | None:
    phase = steps.current().phase
    _forward(args[0], (args[1:], kwargs), False)
    return steps.current().phase != phase or None


def end_forward(_token: Any = None, _result: Any = None) -> None:
    own = steps.current()
    if own.phase == COMPUTE and get_ident() == own.thread:
        own.leave_pass(COMPUTE)


def _forward(module: Any, inputs: Any, by_hook: bool) -> bool:
    """Returns whether the next module is of interest too."""
    own, torch = steps.current(), sys.modules["torch"]
    if get_ident() != own.thread:
        return True
    own.beat()
    optimizers.catch_up()
    trains = torch.is_grad_enabled() and (module.training or not own.may_evaluate())
    phase = own.phase
    again = own.forward(trains)
    if own.phase != phase:
        collectives.begin_work(own)
        if by_hook and trains and not torch.jit.is_tracing():
            forward_hook.follow(module, _after_module)
    if not trains or not own.lacks_size() or torch.jit.is_tracing():
        return again
    length, elements, _ = batches.measure(inputs)
    own.note_size(length, elements)
    # Inputs that are given by name show only at an inner module.
    return again or not elements


def begin_backward(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    own = steps.current()
    loss = args[0] if args else kwargs.get("tensors")
    loss = loss[0] if type(loss) in (list, tuple) and loss else loss
    if not (own.in_backward and collectives.inside_backward()):
        if not own.adopt() or own.phase >= DATA:
            return None
        optimizers.catch_up()
        _follow_device(own, loss)
        own.begin_backward()
        collectives.begin_work(own)
    own.in_backward += 1
    model = facts.reducing_model()
    node = None if model is None or _compiles_autograd() else getattr(loss, "grad_fn", None)
    return model, None if node is None else node.register_prehook(_queue_first)


def end_backward(token: Any, _result: Any) -> None:
    model, handle = token
    own = steps.current()
    own.in_backward -= 1
    if handle is not None:
        handle.remove()
    if own.in_backward:
        if own.phase == WAIT:
            own.resume(BACKWARD)
        return
    own.end_backward()
    collectives.end_work(own, model)
    optimizers.after_backward()


def _compiles_autograd() -> bool:
    return bool(getattr(sys.modules.get("torch._dynamo.compiled_autograd"), "compiled_autograd_enabled", False))


def _queue_first(_gradients: Any) -> None:
    """DDP waits for its buckets in a callback at the end of the pass. This one is queued before it."""
    engine = sys.modules["torch"].autograd.Variable._execution_engine
    safety.attempt(engine.queue_callback, _gradients_done)


def _gradients_done() -> None:
    model = safety.attempt(facts.reducing_model)
    if model is not None:
        safety.attempt(collectives.wait_for_buckets, model)


def _follow_device(own: steps.Steps, loss: Any) -> None:
    """The job has computed on it, so nothing here starts CUDA."""
    if own.ledger.events is not None:
        own.ledger.events.follow_stream()
    elif own.count < 16 and (device := getattr(loss, "device", None)) is not None:
        own.channel.device = device
        if device.type == "cuda":
            own.ledger.events = Events(sys.modules["torch"].cuda, device)
