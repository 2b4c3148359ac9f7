"""The part of `stallmap watch` that runs inside the job. It records durations, and judges nothing.

Every Python of the job loads this file, so it imports next to nothing until PyTorch is imported.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# Each is patched as soon as it has run, before other modules can import names from it.
PATCHED = {
    "torch": "torch",
    "torch.serialization": "serialization",
    "torch.utils.data.dataloader": "data_loader",
    "torch.distributed.distributed_c10d": "process_groups",
    "torch.distributed._functional_collectives": "functional_collectives",
    "torch.nn.parallel.distributed": "data_parallel",
    "torch.amp.grad_scaler": "grad_scaler",
    "torch.cuda.amp.grad_scaler": "grad_scaler",
    "torch._dynamo": "dynamo",
    "torch.distributed.checkpoint.state_dict_saver": "distributed_checkpoint",
    "safetensors.torch": "safetensors",
    "transformers.trainer": "hugging_face",
    "lightning.pytorch.trainer.trainer": "lightning",
    "pytorch_lightning.trainer.trainer": "lightning",
}


class _Finder:
    """Lets the other finders find a module, and has it patched once it has run."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in PATCHED or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module") and hasattr(loader, "__dict__"):
            run = loader.exec_module

            def run_and_patch(module: ModuleType) -> None:
                run(module)
                if module.__name__ == name:
                    _call("hooks", PATCHED[name], module)

            loader.exec_module = run_and_patch
        return spec


def _call(part: str, function: str, *arguments: object) -> object:
    name = f"{__name__}.{part}"
    if name not in sys.modules:
        try:
            __import__(name)
        except ImportError:
            return None  # the wrapper has ended, or something has emptied its folder
    module = sys.modules[name]
    return module.attempt(getattr(module, function), *arguments)


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


def mark(what: str, *arguments: object) -> object:
    """For stallmap_marks."""
    return _call("marks", what, *arguments)
