"""The start and the end of a job's process groups."""

from __future__ import annotations

import os
import socket
from typing import Any

from . import facts, steps
from .shared_files import FOLDER


def begin_first(args: tuple[Any, ...], kwargs: dict[str, Any]) -> float:
    """Returns the time-out that the job sets, or 0."""
    facts.note_meeting_place(args[1] if len(args) > 1 else kwargs.get("init_method"))
    _ask_for_nccl_log()
    timeout = args[2] if len(args) > 2 else kwargs.get("timeout")
    return float(timeout.total_seconds()) if timeout else 0.0


def end_first(timeout: float, result: Any) -> None:
    own = steps.current()
    if not isinstance(result, BaseException):
        own.pulse.open(timeout)
        own.beat()


def begin_destroy(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | None:
    return all(group is None for group in (*args, *kwargs.values())) or None


def end_destroy(_token: bool, _result: Any) -> None:
    steps.current().pulse.finish()


def _ask_for_nccl_log() -> None:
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
