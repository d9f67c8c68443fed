"""What a program may expect of PyTorch's pool, while `run` has that switched off."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any, Callable

from . import torch_sharing
from .journal import note

FIELDS = ("current", "peak", "allocated", "freed")
# The statistics of PyTorch's that each of the recorder's stands for.
NAMES = (
    ("allocation", "active", "segment"),
    ("allocated_bytes", "active_bytes", "reserved_bytes"),
    ("requested_bytes",),
)
DEVICES = 256
SWITCH = "PYTORCH_NO_CUDA_MEMORY_CACHING"


class _Statistic(ctypes.Structure):
    _fields_ = tuple((field, ctypes.c_uint64) for field in FIELDS)


class _Usage(ctypes.Structure):
    """As in `recorder/usage.rs`."""

    _fields_ = (("statistics", _Statistic * len(NAMES)), ("limit", ctypes.c_uint64))


def install(torch: Any) -> None:
    recorder = ctypes.CDLL(None)
    usages = (_Usage * DEVICES).in_dll(recorder, "sanalyze_usage")

    def add_statistics(stats: Any, device: int) -> None:
        for statistic, names in zip(usages[device].statistics, NAMES):
            for name in stats.keys() & names:
                for field in FIELDS:
                    stats[name]["all"][field] += getattr(statistic, field)

    def reset_peaks(_result: None, device: int) -> None:
        for statistic in usages[device].statistics:
            statistic.peak = statistic.current

    def reset_totals(_result: None, device: int) -> None:
        for statistic in usages[device].statistics:
            statistic.allocated = statistic.freed = 0

    def set_limit(_result: None, fraction: float, device: int) -> None:
        total = torch.cuda.get_device_properties(device).total_memory
        usages[device].limit = max(1, int(fraction * total))

    def shrink(_result: None) -> None:
        torch_sharing.release_returned()
        recorder.sanalyze_shrink()

    follow = functools.partial(_follow, torch._C)
    follow(add_statistics, "_cuda_memoryStats", "_accelerator_getDeviceStats")
    follow(reset_peaks, "_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats")
    follow(reset_totals, "_cuda_resetAccumulatedMemoryStats", "_accelerator_resetAccumulatedStats")
    follow(set_limit, "_cuda_setMemoryFraction")
    follow(shrink, "_cuda_emptyCache", "_accelerator_emptyCache", "_cuda_ipc_collect")
    # Both need PyTorch 2.8.
    if hasattr(torch, "AcceleratorError"):
        _raise_out_of_memory(torch)
        _allow_own_pools(torch, ctypes.c_uint32.in_dll(recorder, "sanalyze_own_pools"))


def _follow(module: Any, action: Callable[..., None], *names: str) -> None:
    """Has `action` called after each of these functions, with its result and its arguments."""

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        result = function(*arguments)
        action(result, *arguments)
        return result

    for name in vars(module).keys() & names:
        setattr(module, name, functools.partial(call, getattr(module, name)))


def _allow_own_pools(torch: Any, open_pools: ctypes.c_uint32) -> None:
    """A `MemPool` may hold special memory, and only PyTorch's pool can allocate from one."""
    enable = torch._C._cuda_cudaCachingAllocator_enable

    def take_over_switch() -> None:
        if torch.cuda.get_allocator_backend() != "native":
            return
        # PyTorch reads the variable at its allocator's first call, and it would then win for good.
        value = os.environ.pop(SWITCH, "1")
        torch._C._cuda_cudaCachingAllocator_raw_delete(0)
        os.environ[SWITCH] = value
        enable(False)

    def count(change: int, *_arguments: Any) -> None:
        open_pools.value += change
        enable(open_pools.value > 0)
        note("pool-on", "pytorch")

    torch.cuda._lazy_call(take_over_switch)
    torch._C._cuda_cudaCachingAllocator_enable = lambda _is_enabled: None
    _follow(torch.cuda.memory, functools.partial(count, 1), "_cuda_beginAllocateCurrentThreadToPool")
    _follow(torch.cuda.memory, functools.partial(count, -1), "_cuda_endAllocateToPool")


def _raise_out_of_memory(torch: Any) -> None:
    """Without its pool, PyTorch reports a lack of memory as it does any failed call."""

    def is_lack(arguments: tuple[Any, ...]) -> bool:
        return bool(arguments) and str(arguments[0]).startswith("CUDA error: out of memory")

    def initialize(error: BaseException, *arguments: Any) -> None:
        error.args = ("CUDA out of memory.",) if is_lack(arguments) else arguments

    def create(kind: type[RuntimeError], *arguments: Any) -> RuntimeError:
        return RuntimeError.__new__(failed_call.OutOfMemoryError if is_lack(arguments) else kind, *arguments)

    failed_call = torch.AcceleratorError
    # Workers send the class to their parent, so pickle must find it by this name.
    members = {"__module__": "torch", "__qualname__": "AcceleratorError.OutOfMemoryError", "__init__": initialize}
    failed_call.OutOfMemoryError = type("OutOfMemoryError", (torch.OutOfMemoryError, failed_call), members)
    failed_call.__new__ = create
