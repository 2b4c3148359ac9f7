"""How the recorder gets between the job and PyTorch, and keeps its own faults from the job."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from types import FrameType, FunctionType
from typing import Any, Callable

from .shared_files import FOLDER

stopped = False
# Replaced by a function that torch.compile takes for true, so that it sees through every wrapper.
is_compiling: Callable[[], bool] = bool


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Its result. If it fails, the recorder says so and stops for good in this process."""
    try:
        return None if stopped else function(*arguments)
    except Exception as error:
        stop(error)
        return None


def stop(error: Exception) -> None:
    """Raises the error again if it is the job's."""
    global stopped
    if from_signal_handler(error):
        raise error
    stopped = True
    _tell(error)


def from_signal_handler(error: Exception) -> bool:
    """Python runs the job's handlers wherever it is, and gives them the frame that they break into."""
    trace = error.__traceback__
    while trace is not None:
        frame = trace.tb_frame
        for value in frame.f_locals.values():
            given = value if type(value) is tuple else (value,)
            if any(type(each) is FrameType and each is frame.f_back for each in given):
                return True
        trace = trace.tb_next
    return False


def _tell(error: Exception) -> None:
    """Once for all the processes of a wrapper. The error's text may quote data, so only its kind is kept."""
    version = getattr(sys.modules.get("torch"), "__version__", "none")
    kind = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
    note = os.path.join(FOLDER, "fault")
    if os.path.exists(note) or not os.path.exists(FOLDER):
        return
    with contextlib.suppress(OSError), open(note, "x") as file:
        file.write(f"{kind}, under PyTorch {version}")
    with contextlib.suppress(OSError):
        text = f"stallmap: the recorder has stopped, and the job goes on: {error!r} (PyTorch {version})\n"
        os.write(2, text.encode(errors="replace"))


def wrap(
    owner: Any,
    name: str,
    before: Callable[[tuple[Any, ...], dict[str, Any]], Any],
    after: Callable[[Any, Any], None] | None = None,
) -> None:
    """`before` gets the arguments. Unless it returns None, `after` gets that, and the result or the error."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        token = None if is_compiling() else attempt(before, args, kwargs)
        if token is None or after is None:
            return original(*args, **kwargs)
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            attempt(after, token, error)
            raise
        attempt(after, token, result)
        return result

    setattr(owner, name, functools.update_wrapper(wrapper, original))


def wrap_those_present(owner: Any, names: tuple[str, ...], *before_and_after: Any) -> None:
    """For names that only some releases have."""
    for name in names:
        if hasattr(owner, name):
            wrap(owner, name, *before_and_after)


def own_code() -> list[Any]:
    """Every code object of the recorder."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(__package__)]
    things = [thing for module in modules for thing in vars(module).values()]
    things += [member for thing in things if isinstance(thing, type) for member in vars(thing).values()]
    found = [thing.__code__ for thing in things if isinstance(thing, FunctionType)]
    found = [code for code in found if code.co_filename.startswith(FOLDER)]
    for code in found:
        found += [inner for inner in code.co_consts if isinstance(inner, type(code))]
    return found
