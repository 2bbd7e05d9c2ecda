"""Each state of the chat screen. Events are told to the real app directly, so that no time in a picture varies."""

from dataclasses import replace

import pytest

from agent import events
from agent.common.diffs import unified_diff
from agent.messages import AssistantMessage, ToolMessage, Usage, UserMessage
from agent.options import Options
from hermes_tui.widgets import clock
from tests.support.model import call, fail, say

pytestmark = pytest.mark.in_process  # a socket changes nothing in a picture
LOOKS = pytest.mark.parametrize(("size", "theme"), [((120, 36), "dark"), ((80, 24), "light")], ids=["wide", "small"])
DIFF = """--- a/slug.py
+++ b/slug.py
@@ -4,2 +4,2 @@
 def slugify(text):
-    return re.sub(r"[^a-z0-9]", "-", text.lower())
+    return re.sub(r"[^a-z0-9]+", "-", text.lower())
"""
ANSWER = """`slugify` now **collapses** runs of dashes.

```python
def slugify(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())  # one dash for each run
```

| input | before | after |
|---|---|---|
| `a, b` | `a--b` | `a-b` |

- All 214 tests pass.
"""
OUTPUT = "test_links.py ........\ntest_slug.py ..F.\nFAILED test_slug.py::test_trailing_space\n"


@pytest.fixture
def environ(environ, project, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: 0.0)
    (project / ".git").mkdir()
    (project / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return environ | {"HOME": str(project.parent)}


@pytest.fixture
def picture(snapshot_screen):
    async def take(user, name, *texts):
        await user.see(*texts)
        await user.pilot.pause()
        for pager in user.app.screen.query("Pager"):
            await pager.highlighted()
        user.chat.sidebar.redraw()
        user.app.screen.refresh()  # reading the text may have drawn a dialog without the screen behind it
        user.chat.status_bar.update(user.chat.status_bar.status._replace(context=0.12, tokens=24_000, window=200_000))
        await user.pilot.pause()
        snapshot_screen(user.app, name)

    return take


def tell(user, *told):
    for event in told:
        user.conversation.emit(event)


def tool(name, target, display, outcome="ok", **more):
    result = ToolMessage(name + target, name, "", outcome, display, duration=0.2, **more)
    return events.ToolStarted(name + target, name, target, {}), events.ToolCompleted(result)


def working(user):
    asked = UserMessage("Slugs have double dashes. Fix that and run the tests.")
    todos = [("Find the cause", "completed"), ("Fix slugify", "completed"), ("Run the tests", "in_progress")]
    tell(
        user,
        events.TurnStarted(asked),
        events.UserSpoke(asked),
        events.ReplyCompleted(AssistantMessage("The pattern matches one character at a time.", "Probably the regex.")),
        events.UsageReported(Usage(14_000, 300, cost=0.04)),
        events.TodosChanged(tuple(events.Todo(text, text, status) for text, status in todos)),
        *tool("search_files", "slugify", "3 matching lines"),
        *tool("read_file", "slug.py", "5 lines"),
        *tool("patch", "slug.py", "+1 -1", diff=DIFF, paths=(str(user.conversation.cwd / "slug.py"),)),
        events.ToolStarted("run", "terminal", "pytest -q", {}),
    )


@LOOKS
async def test_answering(open_app, picture, size, theme):
    async with open_app(size=size) as user:
        user.app.theme = theme
        dialogs = user.chat.controller.dialogs
        working(user)
        push = "git push --force"
        request = events.ApprovalRequested(
            "1", "run", "terminal", "It is not known to be read-only.", f"make && {push}"
        )
        harm = {"warning": "It overwrites history on the remote.", "destructive": (push,)}
        tell(user, replace(request, asker="Sub-agent release", rules=("commands starting with: make",), **harm))
        await user.see("Run this command?")
        await user.press("tab")
        await picture(user, "destructive", "❯ n  No")
        await user.press("e", "enter")
        await picture(user, "editing the rule", "Enter keeps it")
        await user.press("escape", "t", "enter", *"rebase instead")
        dialogs.approval.show_keys()
        await picture(user, "a reason", "rebase instead", "as the reason")
        plan = "## Plan\n\n1. Collapse runs of dashes in `slugify`.\n2. Add a test for trailing spaces."
        tell(user, events.ApprovalAnswered("1", "deny"), events.ReplyCompleted(AssistantMessage(plan)))
        tell(user, events.ApprovalRequested("2", "2", "plan", "", plan, build_modes=("sandbox", "edits", "ask")))
        await user.see("Build this plan?")
        await user.press("ctrl+u", "tab", "down")
        await picture(user, "a plan", "❯    Yes, build it asking only")


@LOOKS
async def test_a_turn(open_app, picture, size, theme):
    async with open_app(size=size) as user:
        user.app.theme = theme
        await picture(user, "welcome", "all commands")
        working(user)
        asking = events.ApprovalRequested("1", "run", "terminal", "It is not known to be read-only.", "pytest -q")
        tell(user, replace(asking, rules=("commands starting with: pytest",)))
        await user.see("Run this command?")
        user.chat.controller.dialogs.approval.focus()
        await picture(user, "approve a command", "Run this command?")
        tell(user, events.ApprovalAnswered("1", "once"), replace(asking, description="This edits a file.", diff=DIFF))
        await picture(user, "approve an edit", "Make this edit?")
        tell(user, events.ApprovalAnswered("1", "once"), events.QuestionAsked("2", "Join words with?", ("-", "_")))
        await picture(user, "question", "The agent asks")
        tell(user, events.QuestionAnswered("2", "-"), events.ToolOutput("run", OUTPUT))
        tell(user, events.InboxChanged(("keep it short",), ("then update the changelog",)))
        await picture(user, "running", "queued", "test_trailing_space")
        tell(
            user,
            events.InboxChanged((), ()),
            events.ToolCompleted(ToolMessage("run", "terminal", "", "ok", "214 passed", duration=8.1)),
            events.ReplyCompleted(AssistantMessage(ANSWER)),
            events.TurnCompleted(ANSWER, Usage()),
            events.Learned("💾 Self-improvement review: Memory updated"),
        )
        await picture(user, "answered", "Memory updated")
        await user.press("ctrl+f", *"dash")
        await picture(user, "find", " of ")


@LOOKS
async def test_much_at_once(open_app, picture, size, theme):
    async with open_app(size=size) as user:
        user.app.theme = theme
        tell(user, events.Notice("The MCP server docs did not start.", "warning"))
        await picture(user, "a notice under the hints", "all commands", "did not start")
        working(user)
        failure = f"{OUTPUT}E   assert 'a-' == 'a'\n\n==== 1 failed, 11 passed in 0.4s ====\nExit code 1"
        tasks = [{"goal": "Review the change", "agent": "reviewer"}, {"goal": "Find other callers"}]
        tell(
            user,
            events.ToolCompleted(ToolMessage("run", "terminal", "", "failed", failure)),
            events.HookRan("h", "PostToolUse", "./lint.sh", "run", state="failed", output="slug.py:5: too long"),
            events.ToolStarted("d", "delegate_task", "Review the change; Find other callers", {"tasks": tasks}),
            events.ToolStarted("d.0.1", "terminal", "git diff --stat", {}, "d"),
            events.ToolStarted("d.1.1", "search_files", "slugify", {}, "d"),
            events.ToolOutput("d.0.1", "slug.py | 2 +-\n"),
        )
        await picture(user, "sub-agents", "Sub-agent 2", "1 failed, 11 passed")
        new = unified_diff("words.py", None, "".join(f'WORD_{n} = "{n}"\n' for n in range(60)))
        tell(user, events.ApprovalRequested("1", "d.1.1", "write_file", "This edits a file.", "words.py", new))
        await user.see("WORD_0")
        user.chat.controller.dialogs.approval.focus()
        await picture(user, "a new file", "WORD_0", "Sub-agent 2")


@LOOKS
async def test_trouble(open_app, picture, size, theme):
    async with open_app(size=size) as user:
        user.app.theme = theme
        asked = UserMessage("Deploy it")
        tell(
            user,
            events.TurnStarted(asked),
            events.UserSpoke(asked),
            *tool("terminal", "make deploy", "No rule to make target 'deploy'.\nExit code 2", "failed"),
            *tool("terminal", "git push --force", "Denied by the user.", "denied"),
            events.TurnCancelled(),
            events.Compacted("The gist.", 98_000, 9_400),
            events.TurnFailed("HTTP 401: Incorrect API key provided.\nCheck OPENAI_API_KEY."),
            events.TurnStarted(asked),
            events.Retrying(2, 5, 20, "HTTP 429: Rate limit reached"),
        )
        await picture(user, "errors", "Retrying in 20s")


@LOOKS
async def test_side_question(open_app, picture, model, size, theme, monkeypatch):
    monkeypatch.setattr(clock, "elapsed", lambda seconds, exact=False: "0.8s" if exact else "12s")
    answer = "One so far: `test_trailing_space`. The new pattern leaves a dash at the end, so it needs a `strip`."
    model.play(say(answer, usage=(14_400, 30, 14_300)), fail(500))
    async with open_app(size=size) as user:
        user.app.theme = theme
        working(user)
        tell(user, events.ToolOutput("run", OUTPUT))
        await user.press("f2")
        await picture(user, "empty", "Ask a side question")
        await user.submit("what has failed so far?")
        await picture(user, "answered", "99% from cache")
        user.chat.controller.side.panel.begin("why?", waits_its_turn=True)
        await picture(user, "waiting", "waiting its turn")
        user.chat.controller.side.panel.fail("HTTP 503: The model is overloaded.")
        await picture(user, "failed", "retry")


@LOOKS
async def test_dialogs(open_app, picture, model, project, size, theme):
    model.routes["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "scripted-large"}]}
    model.play(call(("write_file", {"path": "a.txt", "content": "new\n"}), usage=(9, 9)), say("Done.", usage=(9, 9)))
    async with open_app(size=size, mode="auto") as user:
        user.app.theme = theme
        user.type("/re")
        await picture(user, "completion", "/resume")
        await user.press("ctrl+u")
        await user.submit("/model")
        await picture(user, "models", "scripted-large")
        await user.press("escape", "f1")
        await picture(user, "keys", "chat.escape")
        await user.press("escape")

        runtime = user.conversation.runtime
        history = [UserMessage("Explain the build"), AssistantMessage("It is a **Makefile** with three targets.")]
        await (await runtime.start(Options(project), history)).close()
        await runtime.store.database.execute(
            "UPDATE sessions SET updated_at = strftime('%s', '2026-03-01 12:00', 'utc')"
        )
        await user.submit("/resume")
        await picture(user, "resume", "three targets")
        await user.press("escape")

        await user.turn("Write a.txt", "Done.")
        user.chat.transcript.clear()
        user.chat.sidebar.clear()
        await user.submit("/diff")
        await picture(user, "changes", "What this session changed")
        await user.press("escape")
        await user.submit("/undo")
        await picture(user, "restore", "Restore 1 file too?")
