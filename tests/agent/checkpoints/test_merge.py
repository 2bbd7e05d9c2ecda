import pytest

from agent.checkpoints.merge import merge


@pytest.mark.parametrize(
    ("base", "first", "second", "merged"),
    [
        (b"a\nb\n", b"A\nb\n", b"a\nB\n", b"A\nB\n"),
        (b"a\r\n\xff\r\n", b"a\r\n\xff\r\nc\r\n", b"\xff\r\n", b"\xff\r\nc\r\n"),
        (b"a\nb\nc\n", b"A\nb\nc\n", b"A\nb\nC\n", b"A\nb\nC\n"),
        (b"a\n", b"b\n", b"c\n", None),
        (b"a\n", b"a\nb\n", b"a\nc\n", None),
        (b"a\nb\n", b"a\nmine\nb\n", b"", None),
        (b"a\nb\n", b"a\nb\nc\n", b"a\nb", None),
        (b"\0\na\n", b"\0\nA\n", b"\0\0\na\n", None),
    ],
)
def test_both_sides_are_kept_or_nothing_is_merged(base, first, second, merged):
    assert merge(base, first, second) == merge(base, second, first) == merged
