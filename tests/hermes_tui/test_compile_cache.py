import dataclasses
import importlib
import re
import sys

import pytest

from hermes_tui import compile_cache

pytestmark = pytest.mark.skipif(not compile_cache.IS_SUPPORTED, reason="it does nothing in this Python")
MODULE = r"""
import dataclasses, re

@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int = DEFAULT

PATTERNS = [re.compile(r"(?i)(a+)(?P<rest>[é-ü]|\d{2,})(?<!x)"), re.compile(rb"^b.$", re.S | re.M), re.compile("b")]
"""


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Imports a module as one launch would. Returns it, and whether anything had to be compiled."""
    monkeypatch.syspath_prepend(tmp_path)

    def run(default=0, folder=tmp_path, meanwhile=lambda: None):
        name = f"sample_{len(list(tmp_path.glob('*.py')))}"
        (tmp_path / f"{name}.py").write_text(MODULE.replace("DEFAULT", str(default)), "utf-8")
        importlib.invalidate_caches()
        re.purge()
        monkeypatch.setattr(sys, "dont_write_bytecode", False)
        (cache := compile_cache.CompileCache(folder)).start()
        try:
            module = importlib.import_module(name)
            meanwhile()
        finally:
            cache.finish()
        return sys.modules.pop(module.__name__), cache._has_grown

    return run


def test_a_second_launch_compiles_nothing_and_gets_what_python_would_make(launch):
    assert launch(default=1)[1]
    module, compiled = launch(default=2)
    assert (compiled, repr(module.Point(0))) == (False, "Point(x=0, y=2)")
    with pytest.raises(dataclasses.FrozenInstanceError):
        module.Point(0).x = 1
    re.purge()
    assert [re.compile(each.pattern, each.flags) for each in module.PATTERNS] == module.PATTERNS  # also their programs
    match = module.PATTERNS[0].search("xAaÉ")
    assert (match.groups(), match["rest"], match.lastgroup) == (("Aa", "É"), "É", "rest")
    assert "exec" not in vars(dataclasses) and re._compiler.compile.__module__ == "re._compiler"


def test_a_pattern_that_is_no_part_of_an_import_never_reaches_the_disk(launch, tmp_path):
    launch(meanwhile=lambda: re.compile("sk-the-users-key"))
    [file] = tmp_path.glob("compiled.*")
    assert b"<rest>" in file.read_bytes() and b"users-key" not in file.read_bytes()


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-20], lambda data: b"N"])
def test_a_damaged_file_is_made_anew(launch, tmp_path, damage):
    launch()
    [file] = tmp_path.glob("compiled.*")
    file.write_bytes(damage(file.read_bytes()))
    assert [launch()[1], launch()[1]] == [True, False]


def test_a_folder_that_cannot_be_written_only_costs_time(launch, tmp_path):
    (tmp_path / "file").touch()
    module, _ = launch(folder=tmp_path / "file" / "cache")
    assert module.Point(1).x == 1
