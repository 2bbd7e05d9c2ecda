"""What the command line's words mean, and what the user's own Python settings may change."""

import pytest

from hermes_tui import cli as command_line
from tests.support.model import call


@pytest.mark.parametrize(
    ("words", "subcommand"),
    [
        ("review", "review"),
        ("--local x.gguf review", "review"),
        ("--local review", "review"),
        ("--mode=auto --tools terminal serve", "serve"),
        ("-m review doctor", "doctor"),
        ("-m review", None),
        ("-r review", None),
        ("--template review", None),
        ("please review", None),
        ("review -p", None),
        ("-- review", None),
    ],
)
def test_a_subcommand_is_the_first_word_that_belongs_to_no_flag(words, subcommand):
    index = command_line._subcommand_index(words := words.split())
    assert (None if index is None else words[index]) == subcommand


def test_a_project_on_pythonpath_shadows_nothing_of_ours(cli, model, project):
    (project / "agent").mkdir()
    for name in ("agent/__init__.py", "argparse.py", "pathspec.py"):
        (project / name).write_text("raise SystemExit('the wrong one was imported')")
    model.play(call(("terminal", {"command": "echo $PYTHONPATH"}), ("search_files", {"pattern": "wrong one"})))
    done = cli("-p", "go", "--yolo", env={"PYTHONPATH": str(project)})
    assert done.returncode == 0, done.stderr
    echoed, found = (message["content"] for message in model.requests[1].messages[-2:])
    assert str(project) in echoed and "argparse.py" in found
