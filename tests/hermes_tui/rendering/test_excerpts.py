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
GO = "--- FAIL: TestA (0.00s)\n    a_test.go:14: got '-1th'\n    a_test.go:15: more\nFAIL\nFAIL    a/b 0.012s\nFAIL"
GO_BUILD = "# a/b [a/b.test]\n./a.go:14:9: undefined: x\n./a.go:15:9: undefined: y\nFAIL    a/b [build failed]\nFAIL"
NODE = "not ok 1 - a\n  error: |-\n    Expected\n# pass 1\n# fail 1\n# skipped 0\n# todo 0\n# duration_ms 278.7"
RUST = "test a ... FAILED\nthread 'a' panicked at o.rs:2:25:\nfailures:\ntest result: FAILED. 1 passed; 1 failed"
PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1\n    raise KeyError(1)\nKeyError: 1'


@pytest.mark.parametrize(
    ("output", "failed", "kept"),
    [
        (PYTEST, True, ["E assert 1 == 2", "FAILED tests/test_a.py::test_total", "1 failed, 2 passed in 0.1s"]),
        ("a.py ....  [ 50%]\n....\n=== 8 passed in 1s ===", False, ["8 passed in 1s"]),
        ("..\n------\nRan 2 tests in 0.0s\nOK", False, ["OK"]),
        ("Tests: 4 passed, 4 total\nTime: 1 s", False, ["Tests: 4 passed, 4 total", "Time: 1 s"]),
        (COMPILER, True, ["a.c:3:5: error: 'x' undeclared", *COMPILER.splitlines()[-2:]]),
        (GO, True, ["--- FAIL: TestA (0.00s)", "a_test.go:14: got '-1th'", "FAIL a/b 0.012s"]),
        (GO_BUILD, True, GO_BUILD.splitlines()[1:4]),
        (NODE, True, ["not ok 1 - a", "# fail 1"]),
        (RUST, True, [RUST.splitlines()[n] for n in (0, 1, 3)]),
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
