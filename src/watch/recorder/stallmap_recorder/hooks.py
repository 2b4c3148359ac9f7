"""Where the recorder gets into each module. Private names are used only where PyTorch has no public one."""

from __future__ import annotations

import signal
import sys
from typing import Any

from . import (
    collectives,
    counters,
    facts,
    forward_hook,
    groups,
    loaders,
    optimizers,
    passes,
    pauses,
    responder,
    safety,
    steps,
)
from .safety import attempt, wrap, wrap_those_present

__all__ = ["attempt"]


def torch(module: Any) -> None:
    if int(module.__version__.partition(".")[0]) < 2:
        raise RuntimeError("it needs PyTorch 2 or later")
    optimizer = sys.modules["torch.optim.optimizer"]
    optimizer.register_optimizer_step_pre_hook(optimizers.before_step)
    optimizer.register_optimizer_step_post_hook(optimizers.after_step)
    wrap(optimizer.Optimizer, "__init__", optimizers.note_optimizer)
    wrap(optimizer.Optimizer, "add_param_group", optimizers.begin_group, optimizers.end_group)
    wrap(signal, "signal", responder.yield_signal)
    wrap(module.autograd, "backward", passes.begin_backward, passes.end_backward)
    wrap(module.cuda.Stream, "wait_event", collectives.begin_stream_wait, collectives.end_wait)
    if module.distributed.is_available():
        broadcast = collectives.begin_call("broadcast")
        wrap(module.distributed, "_broadcast_coalesced", broadcast, collectives.end_call)
    forward_hook.offer(module.nn.modules.module._global_forward_pre_hooks, passes.before_module)
    counters.time_collections()
    steps.current()


def data_loader(module: Any) -> None:
    wrap(module.DataLoader, "__iter__", loaders.begin_epoch, loaders.end_epoch)
    wrap(module._BaseDataLoaderIter, "__init__", loaders.note_iterator)
    wrap(module._BaseDataLoaderIter, "__next__", loaders.begin_wait, loaders.end_wait)
    for fetcher in (module._utils.fetch._MapDatasetFetcher, module._utils.fetch._IterableDatasetFetcher):
        wrap(fetcher, "fetch", loaders.begin_fetch, loaders.end_fetch)


def process_groups(module: Any) -> None:
    wrap(module, "init_process_group", groups.begin_first, groups.end_first)
    wrap(module, "destroy_process_group", groups.begin_destroy, groups.end_destroy)
    for name in collectives.OPERATIONS:
        wrap_those_present(module, (name,), collectives.begin_call(name), collectives.end_call)
    plain = vars(module.Work)["wait"]
    wrap(module.Work, "wait", collectives.begin_wait, collectives.end_wait)
    timed = module.Work.wait

    def wait(self: Any, *args: Any, **kwargs: Any) -> Any:
        # For a subclass in Python, C++ calls `wait` back, unless a function of that name has just called it.
        if safety.is_compiling() or type(self) is not module.Work:
            return plain(self, *args, **kwargs)
        return timed(self, *args, **kwargs)

    module.Work.wait = wait


def functional_collectives(module: Any) -> None:
    """DTensor's. They make their calls from C++."""
    if hasattr(module, "_resolve_group_name"):
        for name, place in collectives.FUNCTIONAL.items():
            begin = collectives.begin_functional(name, place, module._resolve_group_name)
            wrap_those_present(module, (name,), begin, collectives.end_functional)
        wrap(module, "wait_tensor", collectives.begin_tensor_wait, collectives.end_wait)


def data_parallel(module: Any) -> None:
    wrap(module.DistributedDataParallel, "__init__", _first_argument, _note_data_parallel)


def _first_argument(args: tuple[Any, ...], _kwargs: dict[str, Any]) -> Any:
    return args[0]


def _note_data_parallel(model: Any, result: Any) -> None:
    if not isinstance(result, BaseException):
        facts.note_data_parallel(model)


def grad_scaler(module: Any) -> None:
    if "step" in vars(module.GradScaler):
        wrap(module.GradScaler, "step", optimizers.begin_scaled, optimizers.end)


def dynamo(module: Any) -> None:
    compiler = getattr(sys.modules["torch"], "compiler", None)
    safety.is_compiling = getattr(compiler, "is_dynamo_compiling", module.external_utils.is_compiling)
    for code in safety.own_code():
        module.eval_frame.skip_code(code)
    wrap(module.eval_frame.OptimizeContext, "__init__", _first_argument, _on_compile)
    wrap(module.eval_frame.OptimizedModule, "__call__", passes.before_compiled, passes.end_forward)
    wrap(module.convert_frame, "_compile", pauses.begin_compilation, pauses.end)


def _on_compile(_context: Any, _result: Any) -> None:
    pytorch = sys.modules["torch"]
    if forward_hook.withdraw() and pytorch.__version__ < (2, 4):
        # Those releases take the hooks off their own optimizers, once anything is compiled.
        for kind in vars(pytorch.optim).values():
            if isinstance(kind, type) and issubclass(kind, pytorch.optim.Optimizer) and "step" in vars(kind):
                wrap(kind, "step", optimizers.begin_unhooked, optimizers.end)


def serialization(module: Any) -> None:
    wrap(module, "save", pauses.begin_save, pauses.end)


def distributed_checkpoint(module: Any) -> None:
    wrap_those_present(module, ("save", "async_save", "save_state_dict"), pauses.begin_checkpoint, pauses.end)


def safetensors(module: Any) -> None:
    wrap_those_present(module, ("save_file", "save_model"), pauses.begin_checkpoint, pauses.end)


def hugging_face(module: Any) -> None:
    wrap_those_present(module.Trainer, ("_save_checkpoint",), pauses.begin_checkpoint, pauses.end)


def lightning(module: Any) -> None:
    wrap_those_present(module.Trainer, ("save_checkpoint",), pauses.begin_checkpoint, pauses.end)
