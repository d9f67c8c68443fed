"""Lets PyTorch send a tensor to another process, which by itself it can do only from its pool."""

from __future__ import annotations

import ctypes
import threading
from typing import Any

HANDLE_BYTES = 64
# The receiver maps a file of this many counters, and lowers one when it is done.
COUNTERS = 10_000

_lock = threading.Lock()
_sent: list[tuple[Any, Any]] = []


def install(torch: Any) -> None:
    share_from_pool = torch.UntypedStorage._share_cuda_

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
        counter_file = _keep_until_released(torch, storage)
        return storage.device.index, handle, storage.nbytes(), offset, counter_file, 0, b"", False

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


def _keep_until_released(torch: Any, storage: Any) -> Any:
    """Returns the name of the file with its counter."""
    file = torch.UntypedStorage._new_using_filename_cpu(COUNTERS * torch.int64.itemsize)
    counter = torch.empty(0, dtype=torch.int64, device="cpu").set_(file)[0].fill_(1)
    with _lock:
        _sent[:] = [sent for sent in _sent if sent[0].item() > 0] + [(counter, storage)]
    return file._share_filename_cpu_()[1]
