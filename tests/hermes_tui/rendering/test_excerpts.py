import pytest

from hermes_tui.rendering.excerpts import excerpt

PYTEST = """collected 3 items
tests/test_a.py ..F                [100%]
========== FAILURES ==========
>       assert total() == 2
E       assert 1 == 2
tests/test_a.py:4: AssertionError
FAILED tests/test_a.py::test_total
===== 1 failed, 2 passed in 0.1s ====="""
COMPILER = """cc -c a.c
a.c:3:5: error: 'x' undeclared
    3 |     x = 1;
      |     ^
a.c:9:1: error: expected ';'
make: *** [Makefile:2: a.o] Error 1"""
PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1\n    raise KeyError(1)\nKeyError: 1'


@pytest.mark.parametrize(
    ("output", "failed", "kept"),
    [
        (PYTEST, True, ["E assert 1 == 2", "FAILED tests/test_a.py::test_total", "1 failed, 2 passed in 0.1s"]),
        ("a.py ....  [ 50%]\n....\n=== 8 passed in 1s ===", False, ["8 passed in 1s"]),
        ("..\n------\nRan 2 tests in 0.0s\nOK", False, ["OK"]),
        ("Tests: 4 passed, 4 total\nTime: 1 s", False, ["Tests: 4 passed, 4 total", "Time: 1 s"]),
        (COMPILER, True, ["a.c:3:5: error: 'x' undeclared", *COMPILER.splitlines()[-2:]]),
        (PYTHON, True, PYTHON.splitlines()[1:]),
        ("one\n.....\n3 passed\nTimed out after 5 s.", True, ["3 passed", "Timed out after 5 s."]),
        ("error: is only a word here\na\nb\nc\n}", False, ["a", "b", "c"]),
        ("....", False, ["...."]),
    ],
)
def test_a_command_is_told_by_its_first_error_and_its_summary(output, failed, kept):
    assert [span.text for span in excerpt(output.splitlines(), 3, from_end=True, failed=failed)] == kept


def test_any_other_result_is_told_by_its_start():
    assert [span.text for span in excerpt(["{", "a", "---", "b", "c"], 2, from_end=False, failed=False)] == ["a", "b"]
