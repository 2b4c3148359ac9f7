"""The size of a batch. Only shapes are read, and only of types whose methods are not the job's own."""

from __future__ import annotations

import sys
from collections import UserDict
from typing import Any

MOST_PARTS = 512


def measure(batch: Any) -> tuple[int, int, int]:
    """The length of its first array, and the elements and bytes of all of them."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    array = getattr(sys.modules.get("numpy"), "ndarray", None)
    length = elements = size = 0
    parts = [batch]
    for part in parts:
        kind = type(part)
        if kind is tensor and not part.is_nested:
            count = part.numel()
            size += count * part.element_size()
        elif kind is array:
            count = part.size
            size += part.nbytes
        else:
            if len(parts) < MOST_PARTS:
                parts += (part if kind is list else _inside(part))[: MOST_PARTS - len(parts)]
            continue
        elements += count
        if not length and part.ndim:
            length = part.shape[0]
    return length, elements, size


def _inside(part: Any) -> list[Any]:
    if isinstance(part, UserDict):
        part = part.data
    if isinstance(part, dict):
        return list(dict.values(part))
    if isinstance(part, (list, tuple)):
        return list(part)
    return (
        list(vars(part).values()) if hasattr(part, "__dataclass_fields__") and hasattr(part, "__dict__") else []
    )
