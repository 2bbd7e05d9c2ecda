import json

import pytest

from agent.errors import UserError
from agent.messages import AssistantMessage, ToolCall, ToolMessage
from agent.templates.commands import dominant_type, kind_of
from agent.templates.extract import extract
from agent.templates.scrub import secrets_in_folders
from tests.support.templates import exchange, ran, session

KEY = "sk-" + "a1B2c3D4e5F6g7H8i9J0k1L2"


def saved(messages, *, tick_all=False, **options):
    extraction = extract(messages, **options)
    chosen = extraction.candidates if tick_all else extraction.kept
    return json.dumps(extraction.template(chosen, "name", None, 0).to_json()), extraction.secrets(chosen)


def test_success_is_the_stored_outcome_and_each_call_left_out_has_its_reason():
    extraction = extract(
        session(
            ran("make", "all is well", "failed"),
            ran("make", "error: 0 errors"),
            ran("make"),
            ran("rm -r x", outcome="denied"),
            ran("sleep 9", outcome="interrupted"),
            ran("true", " \n"),
            exchange("search_files", {"pattern": "x"}, {"total_count": 0}),
            exchange("write_file", {"path": "a", "content": "b"}, {"bytes_written": 1}),
            exchange("write_file", {"content": "b", "path": "a"}, {"bytes_written": 1}),
        )
    )
    reasons = ["failed", "repeat", "", "denied", "interrupted", *["empty result"] * 2, "one-off patch", "repeat"]
    assert [candidate.left_out for candidate in extraction.candidates] == reasons
    assert [candidate.example.turn_index for candidate in extraction.kept] == [5]
    assert extraction.suggested_name == "fix-failing-tests"


@pytest.mark.parametrize(
    ("options", "kept"),
    [({}, 10), ({"max_examples": 50}, 20), ({"max_examples": 50, "window": 31}, 15), ({"window": 5}, 2)],
)
def test_the_window_and_the_count_limit_what_is_kept(options, kept):
    extraction = extract(session(*(ran(f"step {number}") for number in range(20))), **options)
    assert [c.example.arguments["command"] for c in extraction.kept] == [f"step {number}" for number in range(kept)]


def test_parallel_calls_are_paired_by_id():
    calls = ToolCall("a", "terminal", '{"command": "one"}'), ToolCall("b", "terminal", '{"command": "two"}')
    results = ToolMessage("b", "terminal", "2", "ok"), ToolMessage("a", "terminal", "1", "ok")
    kept = extract([AssistantMessage(calls=calls), *results]).kept
    assert {c.example.arguments["command"]: c.example.result for c in kept} == {"one": "1", "two": "2"}


def test_a_secret_across_the_cut_is_redacted_first():
    [candidate] = extract(session(exchange("fetch", {}, "x" * 1990 + f" {KEY} " + "y" * 50))).kept
    assert candidate.example.result == "x" * 1990 + " [REDACTED"
    assert candidate.secrets == 1


def test_secrets_leave_arguments_results_request_and_title():
    messages = session(
        ran("psql postgres://app:hunter22@db/shop", f"first\n{KEY}"),
        exchange("mcp__db__login", {"options": {"password": "two words"}}, "welcome, tuesday-42"),
        request=f"Deploy with {KEY}",
    )
    text, count = saved(messages, title=f"Deploy with {KEY[:12]}…", known=["tuesday-42"])
    assert not [secret for secret in ("hunter22", KEY[:8], "two words", "tuesday-42") if secret in text]
    assert count == 5
    assert "postgres://app:[REDACTED]@db/shop" in text


@pytest.mark.parametrize(
    "showing",
    [
        ran("cat .env", "# stage\nCOLOUR=deep teal\r\nexport SALT='x9-y8-z7-w6'\n"),
        ran("grep -rn = .", "./.env.local:1:COLOUR=deep teal\n./.env.local:2:SALT=x9-y8-z7-w6"),
        exchange("read_file", {"path": "conf/prod.env"}, {"content": "1|COLOUR=deep teal\n2|SALT=x9-y8-z7-w6"}),
        exchange("write_file", {"path": ".env", "content": "COLOUR=deep teal\nSALT=x9-y8-z7-w6"}, {"bytes_written": 9}),
    ],
)
def test_dotenv_values_go_whatever_their_names_and_wherever_they_turn_up(showing):
    text, count = saved(session(ran("./sign x9-y8-z7-w6"), showing, ran("PORT=80 make")), tick_all=True)
    assert "teal" not in text and "x9-y8" not in text
    assert "COLOUR=[REDACTED]" in text and "PORT=80 make" in text
    assert count == 3


def test_a_projects_dotenv_files_give_known_secrets(tmp_path):
    (tmp_path / ".env").mkdir()
    (tmp_path / ".env.local").write_bytes(b'\xef\xbb\xbfSALT="x9-y8-z7-w6" # ours\r\n\r\nnonsense\r\nDEBUG=true\r\n')
    (tmp_path / ".env.example").write_text("SALT=fill-me-in-1")
    assert secrets_in_folders(tmp_path) == {"x9-y8-z7-w6"}


@pytest.mark.parametrize(
    ("messages", "why"), [(session(), "no tool calls"), (session(ran("x", "", "denied")), "denied")]
)
def test_a_session_with_nothing_to_keep_says_why(messages, why):
    with pytest.raises(UserError, match=why):
        saved(messages)


@pytest.mark.parametrize(
    ("kind", "tools"),
    {
        "code": "execute_code mcp__jupyter__run_cell runPython",
        "file": "read_file write_file patch search_files Edit mcp__filesystem__move mcp_fs_list_directory",
        "research": "web_search web_extract WebFetch mcp__github__search_code mcp__arxiv__get_paper",
        "terminal": "terminal process Bash mcp__desktop__run_command",
        "browser": "browser_navigate mcp__playwright__browser_file_upload mcp__puppeteer__fill",
        "general": "todo session_search skill_view mcp__time__get_current_time",
    }.items(),
)
def test_tools_are_classified_by_name(kind, tools):
    assert {tool: kind_of(tool) for tool in tools.split()} == dict.fromkeys(tools.split(), kind)


def test_the_dominant_kind_wins_and_ties_do_not_depend_on_order():
    assert dominant_type(["execute_code", "terminal", "process"]) == "terminal"
    assert dominant_type(["terminal", "read_file"]) == dominant_type(["read_file", "terminal"]) == "file"
    assert dominant_type(["todo", "terminal"]) == "terminal"
    assert dominant_type([]) == "general"


def test_code_that_only_names_a_dotenv_file_is_kept():
    source = "1|settings = load('.env')\n2|port = settings.port"
    [candidate] = extract(session(exchange("read_file", {"path": "app.py"}, {"content": source}))).kept
    assert (json.loads(candidate.example.result)["content"], candidate.secrets) == (source, 0)
