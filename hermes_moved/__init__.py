"""Keeps the names of earlier releases working. Importing `agent` or `hermes_tui` installs the finder."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from types import ModuleType

from hermes_moved.table import MODULES, NAMES


def _locate(place: str, module: ModuleType) -> tuple[ModuleType, str]:
    other, _, name = place.rpartition(":")
    return import_module(other) if other else module, name


def _old_name(place: str) -> property:
    """Setting it sets the new name, so that a limit changed through the old path still has its effect."""
    return property(
        lambda module: getattr(*_locate(place, module)),
        lambda module, value: setattr(*_locate(place, module), value),
        lambda module: delattr(*_locate(place, module)),  # `mock.patch` deletes a name before it puts it back
    )


def _old_member(place: str, module: ModuleType) -> property:
    if ":" in place:
        return property(lambda instance: getattr(*_locate(place, module)).__get__(instance))
    return property(attrgetter(place), lambda instance, value: setattr(instance, place, value))


class _MovedModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # The very same module, so that setting an attribute through the old path still has its effect.
        sys.modules[self.name] = import_module(MODULES[self.name])


class _ModuleWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        old_names = {}
        for name, place in NAMES[self.name].items():
            owner, _, member = name.rpartition(".")
            if owner:
                setattr(getattr(module, owner), member, _old_member(place, module))
            elif name not in vars(module):
                old_names[name] = _old_name(place)
        module.__class__ = type("module", (ModuleType,), old_names)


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
