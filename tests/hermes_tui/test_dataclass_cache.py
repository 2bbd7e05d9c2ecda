import dataclasses
import sys

import pytest

from hermes_tui import dataclass_cache
from hermes_tui.dataclass_cache import DataclassCache


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Makes a dataclass as one launch would. Returns it, and how many texts had to be compiled."""
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def run(default=0, folder=tmp_path):
        compiled = []
        counting = lambda *arguments: compiled.append(arguments) or compile(*arguments)  # noqa: E731
        monkeypatch.setattr(dataclass_cache, "compile", counting, raising=False)
        (cache := DataclassCache(folder)).start()
        try:
            return dataclasses.make_dataclass("Point", ["x", ("y", int, default)], frozen=True), len(compiled)
        finally:
            cache.finish()

    return run


def test_a_second_launch_compiles_nothing_and_still_sees_a_changed_default(launch):
    assert launch(default=1)[1] > 0
    point, compiled = launch(default=2)
    assert (compiled, repr(point(0)), point(0) == point(0, 2)) == (0, "Point(x=0, y=2)", True)
    with pytest.raises(dataclasses.FrozenInstanceError):
        point(0).x = 1
    assert "exec" not in vars(dataclasses)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-20], lambda data: b"N"])
def test_a_damaged_file_is_made_anew(launch, tmp_path, damage):
    launch()
    [file] = tmp_path.glob("dataclasses.*")
    file.write_bytes(damage(file.read_bytes()))
    assert launch()[1] > 0
    assert launch()[1] == 0


def test_a_folder_that_cannot_be_written_only_costs_time(launch, tmp_path):
    (tmp_path / "file").touch()
    point, _ = launch(folder=tmp_path / "file" / "cache")
    assert point(1).x == 1
