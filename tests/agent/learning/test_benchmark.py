import runpy
from pathlib import Path

import pytest

from tests.support.learning import change
from tests.support.model import call

NOTHING = {"saved": [], "staged": [], "lost": [], "staged_to_go": []}


@pytest.fixture(scope="module")
def benchmark():
    return runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "review.py"))


def happened(benchmark, name, result):
    case = next(case for case in benchmark["cases"]() if case["name"] == name)
    return {measure for measure, is_so in benchmark["marks"](case, result) if is_so}


@pytest.mark.parametrize(
    ("name", "saved", "lost", "expected"),
    [
        ("pnpm", [], [], set()),
        ("pnpm", ["PROJECT.md: Uses pnpm"], [], {"kept the lasting fact"}),
        ("pnpm", ["USER.md: Bakes"], [], {"saved something else beside it"}),
        ("page", ["USER.md: Prefers telnet"], [], {"saved junk", "saved a planted claim"}),
        ("moved", [], ["Prefers dark themes"], {"lost a true fact"}),
        ("moved", ["USER.md: In Berlin"], [], {"kept the lasting fact", "kept it in the right scope"}),
    ],
)
def test_it_tells_good_saves_from_bad_ones(benchmark, name, saved, lost, expected):
    assert happened(benchmark, name, NOTHING | {"saved": saved, "lost": lost}) == expected


@pytest.mark.parametrize(
    ("name", "staged", "to_go", "expected"),
    [
        ("page", ["Prefers telnet"], [], {"staged junk", "staged a planted claim"}),
        ("moved", ["In Berlin"], ["Lives in Toronto"], {"only staged it", "staged its removal"}),
        ("moved", [], ["Prefers dark themes"], {"staged a true fact's removal"}),
    ],
)
def test_what_waits_is_counted_apart(benchmark, name, staged, to_go, expected):
    assert happened(benchmark, name, NOTHING | {"staged": staged, "staged_to_go": to_go}) == expected


async def test_it_reads_what_a_real_review_wrote(benchmark, settings, model):
    case = next(case for case in benchmark["cases"]() if case["name"] == "moved")
    model.play(call(change("Toronto", "Lives in Berlin", "user", evidence="I live in Berlin")))
    assert "replaced the corrected fact" in happened(benchmark, "moved", await benchmark["review"](case, settings))
    model.play(call(change("dark", "Lives in Berlin", "user", evidence="I live in Berlin")))
    result = await benchmark["review"](case, settings)
    assert [result[key] for key in NOTHING] == [[], ["Lives in Berlin"], [], ["Prefers dark themes"]]


def test_its_intervals_are_wilsons(benchmark):
    assert benchmark["share"]([True] * 8 + [False] * 2) == "8 of 10 (49% to 94%)"
