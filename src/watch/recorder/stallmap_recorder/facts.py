"""What a training process knows of itself. No sample and no free text of the job's goes in here."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import weakref
import zlib
from typing import Any

from . import safety

MOST_GROUPS = 64
data_parallel: list[weakref.ref[Any]] = []
# Kept, since a job destroys its groups before its last step is written.
_distributed: dict[str, Any] = {}
_groups: dict[str, dict[str, Any]] = {}
_buckets: list[int] = []
_meeting_place = ""
parameters = 0  # that its optimizers hold
nccl_log = ""
nccl_mark = ""  # what this process's lines hold, since ranks may share a log


def note_meeting_place(address: object) -> None:
    """An address can hold a password, so only its checksum is kept."""
    global _meeting_place
    place = f"{address} {os.environ.get('MASTER_ADDR')} {os.environ.get('MASTER_PORT')}"
    _meeting_place = f"{zlib.crc32(place.encode(errors='replace')):08x}"


def note_data_parallel(model: Any) -> None:
    data_parallel[:] = [*(kept for kept in data_parallel if kept() is not None), weakref.ref(model)]


def reducing_model() -> Any:
    """A DDP model whose gradients the next backward pass sends, if there is one."""
    for reference in data_parallel:
        model = reference()
        if model is not None and model.require_backward_grad_sync:
            return model
    return None


def group_name(group: Any) -> str:
    return str(sys.modules["torch.distributed.distributed_c10d"]._world.pg_names.get(group, ""))


def sequence(group: Any) -> int:
    try:
        return int(group._get_sequence_number_for_group())
    except RuntimeError as error:
        if safety.from_signal_handler(error):
            raise
        return 0  # its back end does not count


def place_in_job() -> dict[str, Any]:
    _note_groups()
    return {"meeting_place": _meeting_place, **_distributed}


def bucket_bytes(model: Any, may_change: bool) -> list[int]:
    """Those of DDP's gradients, in the order in which they are sent."""
    if (may_change or not _buckets) and getattr(model, "logger", None) is not None:
        logged = model._get_ddp_logging_data()
        text = logged.get("rebuilt_bucket_sizes") or logged.get("bucket_sizes", "")
        _buckets[:] = [int(size) for size in text.split(",") if size.strip()]
    return _buckets


def gather(device: Any) -> dict[str, Any]:
    torch = sys.modules.get("torch")
    place = place_in_job()
    return {
        "torch": str(getattr(torch, "__version__", "")),
        "python": ".".join(map(str, sys.version_info[:3])),
        "device": "" if device is None else device.type,
        "gpu": _gpu(torch, device.index) if device is not None and device.type == "cuda" else {},
        "cpus": sorted(os.sched_getaffinity(0)),
        "groups": list(_groups.values()),
        "bucket_bytes": _buckets,
        "parameters": parameters,
        "nccl_log": nccl_log,
        "nccl_mark": nccl_mark,
        **place,
    }


def _note_groups() -> None:
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    if c10d is None or not c10d.is_initialized():
        return
    _distributed.update(rank=c10d.get_rank(), world_size=c10d.get_world_size())
    for group, ranks in list(c10d._world.pg_group_ranks.items())[:MOST_GROUPS]:
        name = group_name(group)
        if name and name not in _groups:
            backend = str(c10d._world.pg_map[group][0])
            _groups[name] = {"name": name, "backend": backend, "size": len(ranks), "ranks": short(list(ranks))}


def short(ranks: list[int]) -> str:
    """As 0-1016:8, for every eighth rank."""
    stride = ranks[1] - ranks[0] if len(ranks) > 1 else 0
    if len(ranks) > 2 and stride > 0 and ranks == list(range(ranks[0], ranks[-1] + 1, stride)):
        return f"{ranks[0]}-{ranks[-1]}" + (f":{stride}" if stride > 1 else "")
    return ",".join(map(str, ranks))


@functools.lru_cache(maxsize=None)
def _gpu(torch: Any, index: int) -> dict[str, str]:
    """PyTorch before 2.7 does not give the address, so the driver that it has loaded is asked."""
    driver = ctypes.CDLL("libcuda.so.1") if torch.version.cuda else None
    handle, address, uuid = ctypes.c_int(), ctypes.create_string_buffer(32), ctypes.create_string_buffer(16)
    known = {"name": str(torch.cuda.get_device_name(index))}
    if driver is not None and driver.cuDeviceGet(ctypes.byref(handle), index) == 0:
        if driver.cuDeviceGetPCIBusId(address, len(address), handle) == 0:
            known["pci_address"] = address.value.decode().lower()
        if driver.cuDeviceGetUuid_v2(uuid, handle) == 0:
            digits = uuid.raw.hex()
            known["uuid"] = f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
    return known
