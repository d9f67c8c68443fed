"""Lets PyTorch send a tensor to another process, which by itself it can do only from its pool."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from typing import Any

HANDLE_BYTES = 64
# The receiver maps a file of this many counters, and lowers one when it is done.
COUNTERS = 10_000

_lock = threading.Lock()
# A storage is kept until its counter is zero.
_sent: list[tuple[Any, Any]] = []


def install(torch: Any) -> None:
    share_from_pool = torch.UntypedStorage._share_cuda_
    counters = _counters(torch)

    def share(storage: Any) -> Any:
        try:
            return share_from_pool(storage)
        except RuntimeError as error:
            if "invalid device pointer" not in str(error):
                raise
        with torch.cuda.device(storage.device):
            # In place of an event for the receiver to wait for.
            torch.cuda.synchronize()
            handle, offset = _locate(storage.data_ptr())
        release_returned()
        with _lock:
            counter, file, index = next(counters)
            _sent.append((counter, storage))
        return storage.device.index, handle, storage.nbytes(), offset, file, index, b"", False

    torch.UntypedStorage._share_cuda_ = share


def _locate(address: int) -> tuple[bytes, int]:
    """The handle of the allocation that holds the address, and the offset in that."""
    driver = ctypes.CDLL("libcuda.so.1")
    base, handle = ctypes.c_uint64(), ctypes.create_string_buffer(HANDLE_BYTES)
    status = driver.cuMemGetAddressRange_v2(ctypes.byref(base), None, ctypes.c_uint64(address))
    status = status or driver.cuIpcGetMemHandle(handle, base)
    if status:
        raise RuntimeError(f"CUDA error {status}: the tensor at {address:#x} cannot be shared")
    return handle.raw, address - base.value


def _counters(torch: Any) -> Iterator[tuple[Any, bytes, int]]:
    """Each as a tensor, with the name of its file and its index in that."""
    while True:
        file = torch.UntypedStorage._new_using_filename_cpu(COUNTERS * torch.int64.itemsize)
        _manager, name, _size = file._share_filename_cpu_()
        counters = torch.empty(0, dtype=torch.int64, device="cpu").set_(file).fill_(1)
        for index in range(COUNTERS):
            yield counters[index], name, index


def release_returned() -> None:
    with _lock:
        _sent[:] = [(counter, storage) for counter, storage in _sent if counter.item() > 0]
