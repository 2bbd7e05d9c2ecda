import subprocess

import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ses", ["sessions"]), ("sessions ex", ["export"]), ("--mode pl", ["plan"]), ("--yo", ["--yolo"])],
)
def test_bash_completes_commands_verbs_and_flags(cli, typed, offered):
    script = f"""{cli("completion", "bash").stdout}
        COMP_WORDS=(hermes-tui {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p hermes-tui | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == offered
