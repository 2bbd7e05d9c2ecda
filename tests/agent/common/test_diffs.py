import re

from hypothesis import given
from hypothesis import strategies as st

from agent.common.diffs import split_lines, unified_diff

texts = st.lists(st.sampled_from([*(f"{letter}\n" for letter in "abcdefghij"), "\n", "z"]), max_size=30).map("".join)


@given(texts, texts)
def test_applying_the_diff_gives_the_new_text(before, after):
    old, result, done = split_lines(before), [], 0
    _, *parts = re.split(r"(?m)^@@ -(\d+)(,\d+)? .*\n", unified_diff("f", before, after))
    for start, count, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        result += old[done : (done := int(start) - (count != ",0"))]
        for line in re.findall(r"(?m)^[-+ ].*\n(?:\\.*\n)?", body):
            text = line[1:].removesuffix("\n\\ No newline at end of file\n")
            if line[0] != "+":
                assert old[done] == text
                done += 1
            if line[0] != "-":
                result.append(text)
    assert "".join(result + old[done:]) == after


def test_a_long_file_with_many_changes_gets_a_tight_diff():
    before = "".join(f"line {n}\n" for n in range(20_000))
    assert unified_diff("f", before, before.replace("7\n", "seven\n")).count("\n-") == 2000
