"""Act when a chosen module is imported, without paying for that import now."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

Load = Callable[[], None]
Hook = Callable[[Load], None]
_hooks: dict[str, list[Hook]] = {}


class _HookedLoader:
    """Hands a module's loading to its hooks, once."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        load = partial(self._loader.exec_module, module)
        for hook in _hooks.pop(module.__name__, []):
            load = partial(hook, load)
        load()


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _hooks:
            return None
        for finder in sys.meta_path:
            spec = None if finder is self else finder.find_spec(name, path, target)
            if spec and spec.loader:
                spec.loader = _HookedLoader(spec.loader)  # type: ignore[assignment]
            if spec:
                return spec
        return None


_FINDER = _Finder()


def around_import(name: str, hook: Hook) -> Callable[[], None]:
    """Call `hook` with the function that loads the module. Return a function that cancels this.

    A later hook runs around an earlier one.
    """
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    hooks = _hooks.setdefault(name, [])
    hooks.append(hook)
    return partial(hooks.remove, hook)


def after_import(name: str, action: Callable[[], None]) -> None:
    """Run `action` once the module is loaded."""

    def load_and_act(load: Load) -> None:
        load()
        action()

    if name in sys.modules:
        action()
    else:
        around_import(name, load_and_act)
