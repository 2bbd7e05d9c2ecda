from tests.support.files import write_files
from tests.support.hooks import on
from tests.support.model import call


async def test_a_hook_is_seen_as_it_runs_and_when_it_has_objected(open_app, model, home, project):
    hooks = on("UserPromptSubmit", "until [ -e go ]; do sleep 0.02; done") | on(
        "PreToolUse", "echo $((6*7))x >&2; exit 2"
    )
    write_files(home, {"config.yaml": {"hooks": hooks}})
    model.play(call(("terminal", {"command": "ls"})))
    async with open_app() as user:
        await user.submit("list")
        await user.see("Running a UserPromptSubmit hook", "until [ -e go ]")
        (project / "go").touch()
        await user.see("✓ UserPromptSubmit hook", "⊘ PreToolUse hook", "│ 42x")
