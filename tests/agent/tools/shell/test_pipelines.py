import subprocess

import pytest

from tests.conftest import PYTHON

ENDLESS = f"{PYTHON} -c 'while 1: print(1)'"


@pytest.mark.parametrize(
    ("command", "exit_code", "told"),
    [
        ("sh -c 'exit 3' | tail -20", 3, "`sh -c 'exit 3'` failed with exit code 3"),
        ("echo a | false | cat", 1, "`false` failed"),
        ("cd / && ls /missing 2>&1 | tail; echo done", 2, "`ls /missing 2>&1` failed with exit code 2"),
        ("(cd /; false | cat)", 1, "`false` failed"),
        ("x=$(false | tail); echo $x", 1, "`false` failed"),
        ("false | cat; exit 0", 1, "`false` failed"),
        ("trap 'echo bye' EXIT; false | cat", 1, "`false` failed"),
        ("false | grep passed", 1, "`false` failed"),
        ("false | head -5", 1, "`false` failed"),
        ("grep x /dev/null | wc -l; false | cat", 1, "`false` failed"),
        ("grep x /missing | wc -l", 2, "`grep x /missing` failed"),
        ("sh <<'END' | cat\nexit 4\nEND", 4, "exit code 4"),
        ("true; { echo a; false; } | cat", 1, "Part 1 of 2 failed"),
        ("echo a | sh -c 'exit 5'", 5, ""),
        ("grep -q x /dev/null || false", 1, ""),
        ("echo a | diff - /dev/null", 1, ""),
        ("sh -c 'echo BrokenPipeError; exit 1' | tail", 1, "failed with exit code 1"),
    ],
)
async def test_a_failure_anywhere_in_a_pipeline_is_a_failure_and_is_named(bench, command, exit_code, told):
    result = await bench.terminal(command=command)
    assert (result.ok, result.data["exit_code"]) == (False, exit_code)
    assert told in (result.data["error"] or "")
    assert told in result.display and "`tail` failed" not in result.display


@pytest.mark.parametrize(
    "command",
    [
        "grep x /dev/null",
        "echo a | grep b",
        "sh -c 'echo ERROR: Pipe to stdout was broken >&2; exit 1' | head -2",  # as pip says it
        "echo a | LC_ALL=C /usr/bin/grep b | wc -l",
        "echo /dev/null | xargs grep b | sort",
        "grep x /dev/null | wc -l; ls | sort | head",
        "grep x /dev/null | wc -l; exit 0",
        "true; grep x /dev/null | while read line; do echo $line; done",
        "echo a | diff - /dev/null | head",
        "yes | head -1",
        "seq 1000000 | sort | head -1",
        f"{ENDLESS} | head -1",
        "echo a | false || echo handled",
    ],
)
async def test_finding_nothing_and_being_cut_off_are_no_failures(bench, command):
    result = await bench.terminal(command=command)
    assert result.ok, result.data
    assert result.data["error"] is None


@pytest.mark.parametrize(
    "command",
    [
        "if false | cat; then echo yes; else echo no; fi",
        'false | true; echo "${PIPESTATUS[*]} $? $#"',
        "echo a b | cat; echo c d; echo $_",
        "set -eux; f() { return 3; }; f || echo $?",
        "set -e; echo a | cat; false; echo never",
        "exec 9>lock; false | cat; cat lock",
        "(trap 'echo bye' EXIT; echo a | cat); echo $(echo b | cat)",
        "echo a | cat\necho $LINENO",
    ],
)
async def test_a_watched_script_does_what_bash_alone_would(bench, project, command):
    alone = subprocess.run(["bash", "-c", command], cwd=project, stdout=-1, stderr=subprocess.STDOUT, text=True)
    assert (await bench.terminal(command=command)).data["output"] == alone.stdout.rstrip("\n")


async def test_a_syntax_error_quotes_only_the_command(bench):
    assert (await bench.terminal(command="a | (")).data["output"].count("eval") == 0
