"""What ends a step: an optimizer, or a backward pass in a job that has none."""

from __future__ import annotations

from typing import Any

from . import facts, safety, steps
from .ledger import DATA


class _Seen:
    any_optimizer = False
    # Set by code that torch.compile has traced, which can repeat an assignment but not a call.
    step_in_graph = False
    step_in_backward = False


seen = _Seen()


def note_optimizer(_args: tuple[Any, ...], _kwargs: dict[str, Any]) -> None:
    seen.any_optimizer = True


def begin_group(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> Any:
    return args[1] if len(args) > 1 else None


def end_group(group: Any, result: Any) -> None:
    if not isinstance(result, BaseException):
        facts.parameters += sum(int(each.numel()) for each in group["params"])


def before_step(optimizer: Any, _args: Any, _kwargs: Any) -> None:
    if not safety.is_compiling():
        safety.attempt(begin, id(optimizer))


def after_step(optimizer: Any, _args: Any, _kwargs: Any) -> None:
    if safety.is_compiling():
        seen.step_in_graph = True
    else:
        safety.attempt(end, id(optimizer))


def begin(key: int) -> int:
    own = steps.current()
    if not own.in_backward and own.phase < DATA and own.adopt():
        own.begin_optimizer(key)
    return key


def end(key: int, _result: Any = None) -> None:
    own = steps.current()
    if own.in_backward:
        seen.step_in_backward = True
    elif own.phase < DATA and own.adopt():
        own.end_optimizer(key)


def begin_scaled(args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
    """GradScaler skips the optimizer when gradients overflow, and that is a step all the same."""
    return begin(id(args[1] if len(args) > 1 else kwargs.get("optimizer")))


def begin_unhooked(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> int:
    return begin(id(args[0]))


def after_backward() -> None:
    if seen.step_in_backward:
        seen.step_in_backward = False
        end(begin(0))
    elif not seen.any_optimizer:
        seen.step_in_graph = True  # the job's own update follows


def catch_up() -> None:
    """Ends a step whose update no hook could see."""
    if seen.step_in_graph:
        seen.step_in_graph = False
        end(begin(0))
