"""PyTorch's hook before every module's forward pass, in place only until it has fired.

Left in place it would cost a call for every layer. A hook on the model itself would be pickled with it.
"""

from __future__ import annotations

from typing import Any, Callable

_KEY = -1  # PyTorch's own keys count up from 0
_hooks: dict[int, Any] = {}
_function: Callable[..., None] | None = None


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
    offered, _function = _function, None
    return offered is not None
