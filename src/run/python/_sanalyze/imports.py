"""Acts on a module right after the program has imported it."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from typing import Any, Callable

Action = Callable[[Any], None]


class _Watcher:
    """An import hook that leaves finding and loading to the others."""

    def __init__(self) -> None:
        self.actions: dict[str, Action] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        action = self.actions.pop(name, None)
        if action is None:
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            # A program may only be asking whether the module exists.
            self.actions[name] = action
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, action)
        return spec


class _Loader:
    def __init__(self, loader: Any, action: Action) -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _act(self._action, module)


def _act(action: Action, module: Any) -> None:
    with contextlib.suppress(Exception):
        action(module)


def _join_import(module: Any, action: Action) -> None:
    """For an import that is under way. Its last step is to clear a flag of the module's spec."""
    plain: Any = type(module.__spec__)

    def set_attribute(spec: Any, name: str, value: object) -> None:
        plain.__setattr__(spec, name, value)
        if name == "_initializing":
            spec.__class__ = plain
            _act(action, module)

    module.__spec__.__class__ = type(plain.__name__, (plain,), {"__setattr__": set_attribute})


_WATCHER = _Watcher()


def after_import(name: str, action: Action) -> None:
    if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
        _join_import(sys.modules[name], action)
    _WATCHER.actions[name] = action
    if _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)
