"""PyTorch's hooks around a forward pass, in place only until they have fired.

Left in place, the one before every module would cost a call for every layer.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Any, Callable

_KEY = -1  # PyTorch's own keys count up from 0
_hooks: dict[int, Any] = {}
_function: Callable[..., None] | None = None
_followed: list[Any] = []


def offer(hooks: dict[int, Any], function: Callable[..., None]) -> None:
    global _hooks, _function
    _hooks, _function = hooks, function


def arm(wanted: bool) -> None:
    if wanted and _function is not None:
        _hooks[_KEY] = _function
    else:
        _hooks.pop(_KEY, None)


def withdraw() -> bool:
    """For good, since torch.compile would trace it. Returns whether it was still on offer."""
    global _function
    arm(False)
    unfollow()
    offered, _function = _function, None
    return offered is not None


def follow(module: Any, function: Callable[..., None]) -> None:
    """Has it called when this pass of the module ends. A model that is saved meanwhile, as by a signal's
    handler, is saved without it."""
    unfollow()
    hooks = module._forward_hooks
    if type(hooks) is OrderedDict:
        _followed.append(hooks)
        vars(hooks)["__reduce_ex__"] = _without_hook
        hooks[_KEY] = function


def unfollow() -> None:
    while _followed:
        _followed[-1].pop(_KEY, None)
        vars(_followed.pop()).pop("__reduce_ex__", None)


def _without_hook(_protocol: int) -> tuple[Any, ...]:
    return OrderedDict, (), None, None, (item for item in _followed[-1].items() if item[0] != _KEY)
