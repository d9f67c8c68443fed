"""The part of switching pools off that no variable of the frameworks' can do."""

from __future__ import annotations

import atexit
import contextlib
import os
from typing import Any

from .journal import note

OUT_OF_MEMORY = 2


def replace_cupy_allocator(cupy: Any) -> None:
    def allocate(size: int) -> Any:
        try:
            return cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)
        except cupy.cuda.runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
        # As its pool would.
        raise cupy.cuda.memory.OutOfMemoryError(size, 0)

    allocators = {"plain": allocate, "stream-ordered": cupy.cuda.malloc_async}
    wanted = os.environ.get("SANALYZE_CUPY_ALLOCATOR")
    if wanted in allocators:
        cupy.cuda.set_allocator(allocators[wanted])
        note("pool-off", "cupy")
        atexit.register(_note_later_pool, cupy)


def _note_later_pool(cupy: Any) -> None:
    with contextlib.suppress(Exception):
        if isinstance(cupy.cuda.get_allocator().__self__, cupy.cuda.MemoryPool):
            note("pool-on", "cupy")


def skip_graph_trees(trees: Any) -> None:
    """torch.compile's graphs save and restore the pool's state, so its kernels run without them."""
    if "libc10_cuda" in os.environ.get("SANALYZE_ALLOCATORS", ""):
        trees.cudagraphify_impl = lambda model, *_arguments, **_options: model
