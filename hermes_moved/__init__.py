"""Keeps the names of earlier releases working. Importing `agent` or `hermes_tui` installs the finder."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from types import ModuleType

from hermes_moved.table import MODULES, NAMES


def _find(place: str, module: ModuleType) -> object:
    other, _, name = place.rpartition(":")
    return getattr(import_module(other) if other else module, name)


def _old_member(place: str, module: ModuleType) -> property:
    if ":" in place:
        return property(lambda instance: _find(place, module).__get__(instance))  # type: ignore[attr-defined]
    return property(attrgetter(place), lambda instance, value: setattr(instance, place, value))


class _MovedModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # The very same module, so that setting an attribute through the old path still has its effect.
        sys.modules[self.name] = import_module(MODULES[self.name])


class _ModuleWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        old_names = NAMES[self.name]

        def look_up(name: str) -> object:
            if name not in old_names:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return _find(old_names[name], module)

        vars(module)["__getattr__"] = look_up
        for name, place in old_names.items():
            owner, _, member = name.rpartition(".")
            if owner:
                setattr(getattr(module, owner), member, _old_member(place, module))


class _Finder:
    @staticmethod
    def find_spec(name: str, path: "list[str] | None", target: object = None) -> ModuleSpec | None:
        if name in MODULES:
            return ModuleSpec(name, _MovedModule(name, __file__))
        if name in NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _ModuleWithOldNames(name, spec.origin)
            return spec
        return None


sys.meta_path.insert(0, _Finder)  # type: ignore[arg-type]
