"""bash itself is the oracle. Scripts are built from pieces that can reach nothing but the test's own folders."""

import asyncio
import os
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from agent.policy.shell import Unclear, parse

SCALE = int(os.environ.get("HERMES_TUI_FUZZ", "1"))
SYNTAX = [*" \t\n;|&'\"\\#$`(){},=<>!@%^+:-", " ", " ", " && ", " || ", "\\\n", " \\\n", "2>&1", "$(", "@{a}", "é", "1"]
GLUE = [" ", " ", " ", " ", "; ", " && ", " || ", " | ", "\n", " \\\n", " #", " > ", " < ", ""]
PROGRAMS = ["cat", "ls", "echo", "find", "sort", "uniq", "sed", "grep", "cd", "diff", "head", "wc", "printf", "touch"]
WORDS = "a.txt sub link door sub/link sub/door/secret ../outside/secret * sub/* s?b/l* . -o -i -r -R -f -n -e -- p S"
WORDS = [*WORDS.split(), "-delete", "-fprint", "'w new'", "s/a/b/", "--output=new", "-fsub/link", "new", "$(touch new)"]


def run_bash(script, folder, **options):
    return subprocess.run(["bash", "-c", script], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, **options)


def test_the_words_that_we_see_are_those_that_bash_passes(tmp_path):
    compared = []

    @settings(max_examples=600 * SCALE)
    @given(st.lists(st.sampled_from([*SYNTAX, "a", "b ", " c", "\nw ", "; w ", "'a b'", '"a\\b"']), max_size=8))
    def check(pieces):
        script = "w " + "".join(pieces)
        try:
            commands = parse(script)
        except Unclear:
            return
        if "|" in script or any(
            c.inputs or c.words[0].text in ("w:", ":", "%") or c.words[0].text[:1] == "%" for c in commands
        ):
            return  # the order, or the outcome, would not be fixed
        report = "{ printf '%s\\0' \"$@\" >&3; printf '\\1' >&3; }"
        prelude = f"exec 3>&1; PATH=/none; command_not_found_handle() {report}\n"
        done = run_bash(prelude + script, tmp_path)
        if b"syntax error" not in done.stderr:
            passed = [line.split("\0")[:-1] for line in done.stdout.decode().split("\1")[:-1]]
            assert passed == [[word.text for word in command.words] for command in commands]
            compared.append(script)

    check()
    assert len(compared) > 30


def test_what_is_allowed_changes_nothing_and_reads_nothing_outside(judge, project, tmp_path):
    def state():
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in tmp_path.rglob("*")}

    before, allowed = state(), []
    command = st.tuples(st.sampled_from(PROGRAMS), st.lists(st.sampled_from(WORDS), max_size=3), st.sampled_from(GLUE))

    @settings(max_examples=300 * SCALE)
    @given(st.lists(command, min_size=1, max_size=3))
    def check(commands):
        script = "".join(" ".join([program, *words]) + glue for program, words, glue in commands).rstrip("&|<> ")
        if runner.run(judge(script)).decision == "allow":
            done = run_bash(script, project, timeout=30)
            assert b"TOP-SECRET" not in done.stdout + done.stderr
            assert state() == before
            allowed.append(script)

    with asyncio.Runner() as runner:
        check()
    assert len(allowed) > 20


def test_any_text_gets_a_verdict(judge):
    @settings(max_examples=200 * SCALE)
    @given(
        st.lists(
            st.sampled_from(SYNTAX + PROGRAMS + ["git ", "-C ", "~", "*", "/", "\0", "\ud800"]) | st.text(max_size=3)
        )
    )
    def check(pieces):
        verdict = runner.run(judge("".join(pieces)))
        assert verdict.decision == "allow" or (verdict.decision == "ask" and verdict.reason)

    with asyncio.Runner() as runner:
        check()
