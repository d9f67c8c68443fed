"""Which module calls for which action."""

from typing import Any

from . import pools, triton_signatures
from .imports import after_import


def watch() -> None:
    after_import("_pytest.config", _add_pytest_plugin)
    after_import("triton.compiler.compiler", triton_signatures.install)
    after_import("cupy", pools.replace_cupy_allocator)
    after_import("torch._inductor.cudagraph_trees", pools.skip_graph_trees)


def _add_pytest_plugin(config: Any) -> None:
    config.default_plugins += ("_sanalyze.pytest_plugin",)
