"""Which calls of a rank have not ended, in the form of a dump of PyTorch's flight recorder.

That recorder may be off, and it does not see gloo's messages, so the hooks' own knowledge fills in.
"""

from __future__ import annotations

import json
import pickle
import sys
from typing import Any

from . import facts
from .calls import Call, traffic

GLOO_MESSAGES = ("gloo:send", "gloo:recv")


def dump(c10d: Any) -> dict[str, Any]:
    groups = {str(name): group for group, name in list(c10d._world.pg_names.items())}
    ranks_of = dict(groups)
    recorded = _recorded()
    for entry in recorded:
        name = entry["process_group"][0] = str(entry["process_group"][0])
        # Each backend of a group counts its own calls.
        if entry["profiling_name"].startswith("gloo:") and name in groups and _has_nccl(c10d, groups[name]):
            entry["process_group"][0] += "/gloo"
            ranks_of[name + "/gloo"] = groups[name]
    is_open = [not entry.get("retired") and entry.get("state") != "completed" for entry in recorded]
    first_open = is_open.index(True) if any(is_open) else len(recorded)
    latest = {entry["process_group"][0]: entry for entry in recorded[:first_open] if not entry.get("is_p2p")}
    # Without the flight recorder, a call is known to be open only while it is waited for.
    awaited = [_entry(c10d, call, groups[call.group]) for call in traffic.awaited if call.group in groups]
    awaited = [entry for entry in awaited if not any(is_open) or entry["profiling_name"][:9] in GLOO_MESSAGES]
    entries = [*latest.values(), *awaited, *recorded[first_open:]]
    told = {entry["process_group"][0] for entry in entries if not entry.get("is_p2p")}
    counted = [
        {"process_group": [name], "collective_seq_id": _collectives(name, group), "only_counted": True}
        for name, group in groups.items()
        if name not in told
    ]
    return {
        "entries": counted + entries,
        "pg_config": {
            name: {"desc": getattr(group, "group_desc", ""), "ranks": facts.short(_ranks(c10d, group))}
            for name, group in ranks_of.items()
        },
        "messages": [[*key, count] for key, count in list(traffic.messages.items())],
    }


def _has_nccl(c10d: Any, group: Any) -> bool:
    return "nccl" in str(
        getattr(c10d._world, "pg_backend_config", {}).get(group) or c10d._world.pg_map[group][0]
    )


def _ranks(c10d: Any, group: Any) -> list[int]:
    return list(c10d._world.pg_group_ranks.get(group, ()))


def _recorded() -> list[dict[str, Any]]:
    native = sys.modules["torch"]._C._distributed_c10d
    dumps = [json.loads(native._dump_fr_trace_json())] if hasattr(native, "_dump_fr_trace_json") else []
    # Where the function takes a backend, each has a recorder of its own.
    if dumps and "backend" in native._dump_fr_trace_json.__doc__:
        dumps += [json.loads(native._dump_fr_trace_json(backend=name)) for name in ("nccl2", "nccl-lazy")]
    if hasattr(native, "_dump_nccl_trace_json"):
        dumps.append(json.loads(native._dump_nccl_trace_json()))
    elif hasattr(native, "_dump_nccl_trace"):
        dumps.append(pickle.loads(native._dump_nccl_trace()))
    entries = [entry for each in dumps for entry in each.get("entries", ())]
    named = [
        {
            key: list(value) if key == "process_group" else value
            for key, value in entry.items()
            if key != "frames"
        }
        for entry in entries
        if isinstance(entry.get("process_group"), (list, tuple))
    ]
    return sorted(named, key=lambda entry: int(entry.get("time_created_ns", 0)))


def _collectives(name: str, group: Any) -> int:
    return facts.sequence(group) - traffic.counted_messages[name]


def _entry(c10d: Any, call: Call, group: Any) -> dict[str, Any]:
    backend = "nccl" if _has_nccl(c10d, group) else "gloo"
    ranks = _ranks(c10d, group)
    peer = f" ->{ranks.index(call.peer)}" if call.peer in ranks else ""
    not_made_yet = facts.sequence(group) == traffic.sequence_before
    return {
        "process_group": [call.group],
        "profiling_name": f"{backend}:{call.operation}{peer}",
        "collective_seq_id": _collectives(call.group, group) + not_made_yet,
        "is_p2p": call.operation in ("send", "recv"),
        "message_number": call.number,
    }
