"""Import hooks: serve the stand-ins under the vendor's names, and act after chosen imports."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from labutils.rehearsal import stand_in
from labutils.targets import Target

_Load = Callable[[], None]
_hooks: dict[str, Callable[[_Load], None]] = {}


class _HookedLoader:
    """Hands a module's loading to its hook, once."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        hook = _hooks.pop(module.__name__, lambda load: load())
        hook(lambda: self._loader.exec_module(module))


class _Finder:
    def __init__(self, target: Target | None) -> None:
        self.target = target

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self.target and name.partition(".")[0] == str(self.target.plugin).partition(".")[0]:
            return stand_in.find_spec(self.target, name)
        if name in _hooks:
            for finder in sys.meta_path:
                spec = None if finder is self else finder.find_spec(name, path, target)
                if spec:
                    spec.loader = _HookedLoader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


def after_import(name: str, action: Callable[[], None]) -> None:
    """Run `action` once the module `name` is loaded, without paying for that import now."""
    earlier = _hooks.get(name, lambda load: load())

    def hook(load: _Load) -> None:
        earlier(load)
        action()

    if name in sys.modules:
        action()
    else:
        around_import(name, hook)


def rehearsed_target() -> str | None:
    finders = (finder for finder in sys.meta_path if isinstance(finder, _Finder))
    return next((finder.target.name for finder in finders if finder.target), None)


def uninstall() -> None:
    _hooks.clear()
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]


def around_import(name: str, hook: Callable[[_Load], None]) -> None:
    """When the module `name` is imported, call `hook` with the function that loads it."""
    _hooks[name] = hook


def install(target: Target | None) -> None:
    """With no target, only the hooks act. A process never has two finders."""
    finder = next((finder for finder in sys.meta_path if isinstance(finder, _Finder)), None)
    if finder is None:
        sys.meta_path.insert(0, _Finder(target))
    elif target:
        finder.target = target
