import json
from datetime import UTC, datetime

import pytest

from agent.errors import UserError
from agent.templates.library import Library
from agent.templates.template import Example, Template

EXAMPLE = {"tool_name": "terminal", "arguments": {"command": "make café"}, "result": "ok", "turn_index": 1}
PLAIN = {
    "name": "api",
    "task_type": "terminal",
    "description": "Build it",
    "source_session": "20260331_093000_abcdef",
    "created_at": 1774949400.0,
    "example_count": 1,
    "examples": [EXAMPLE],
}


@pytest.fixture
def library(tmp_path):
    (tmp_path / "templates").mkdir()
    return Library(tmp_path / "templates")


def made(name, kind="code"):
    return Template(name, kind, (Example(**EXAMPLE),), created_at=1)


def names(library):
    return sorted(template.name for template in library.read().templates)


def test_a_saved_file_has_the_plain_formats_fields_and_ours(library):
    path = library.add(made("api"))
    assert path.name == "code_api.json"
    assert set(json.loads(path.read_text())) == {*PLAIN, "project", "opening_request"}
    assert library.read().named("api") == made("api")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
        lambda text: text.replace('"task_type": "terminal"', '"Task_Type": "Terminal"'),
        lambda text: text.replace("1774949400.0", f'"{datetime.fromtimestamp(1774949400, UTC).isoformat()}"'),
        lambda text: text.replace('"turn_index": 1', '"turn_index": 1.0'),
        lambda text: text.replace('"turn_index": 1', '"turn_index": "1"'),
        lambda text: text.replace('"name": "api",', "").replace('"task_type": "terminal",', ""),
    ],
)
def test_a_plain_file_works_however_it_was_saved(library, resave):
    text = resave(json.dumps(PLAIN, indent=2, ensure_ascii=False))
    (library.folder / "terminal_api.JSON").write_bytes(text.encode())
    assert library.read().named("api").to_json() == PLAIN | {"project": "", "opening_request": ""}


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b'{\n"name": }', "line 2: not valid JSON"),
        (b"", "not valid JSON"),
        (b"[]", "expected a JSON object"),
        (b"[" * 100_000, "recursion"),
        (json.dumps(PLAIN).encode("utf-16"), "Save the file as UTF-8"),
        (json.dumps(PLAIN | {"task_type": "poem"}).encode(), "`task_type` is 'poem'"),
        (json.dumps(PLAIN | {"examples": [EXAMPLE, 7]}).encode(), "example 2 has no `tool_name`"),
        (json.dumps(PLAIN | {"examples": None}).encode(), "`examples` must be a list"),
        (json.dumps(PLAIN | {"created_at": "01/02/2026"}).encode(), "`created_at` is '01/02/2026'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_fault_and_blocks_nothing(library, content, fault):
    (library.folder / "code_broken.json").write_bytes(content)
    library.add(made("sound"))
    [reported] = library.read().faults
    assert "code_broken.json" in reported and fault in reported
    assert names(library) == ["sound"]
    with pytest.raises(UserError, match="already exists"):
        library.add(made("broken"))
    assert (library.folder / "code_broken.json").read_bytes() == content


def test_names_match_exactly_and_an_unknown_one_gets_the_near_ones(library):
    for name in ("api", "api-v2", "deploy"):
        library.add(made(name))
    library.delete("api")
    with pytest.raises(UserError, match=r"Did you mean api-v2\?"):
        library.delete("api")
    assert names(library) == ["api-v2", "deploy"]


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", "/root", "..", ".hidden", "", "a\n", "x" * 61, "None"])
def test_a_name_cannot_leave_the_folder(library, name):
    with pytest.raises(UserError, match="cannot name a template"):
        library.add(made(name))
    assert list(library.folder.parent.rglob("*")) == [library.folder]


def test_nothing_replaces_another_template(library):
    library.add(made("api"))
    library.add(made("other"))
    deleted = library.delete("api")
    library.add(made("api", "file"))
    for attempt in (
        lambda: library.add(made("API", "terminal")),
        lambda: library.rename("other", "api"),
        lambda: library.restore(deleted),
    ):
        with pytest.raises(UserError, match="already exists"):
            attempt()
    assert sorted(path.name for path in library.folder.iterdir()) == ["code_other.json", "file_api.json"]
    assert library.read().free_name("api") == "api-2"


def test_editing_keeps_unknown_fields_and_undo_restores_the_bytes(library):
    (library.folder / "dropped.json").write_text(json.dumps(PLAIN | {"author": "me"}))
    library.describe("api", "Better")
    library.rename("api", "web")
    [path] = library.folder.iterdir()
    before = path.read_bytes()
    assert path.name == "terminal_web.json"
    assert json.loads(before).items() >= {"name": "web", "description": "Better", "author": "me"}.items()
    library.restore(library.delete("web"))
    assert path.read_bytes() == before


def test_files_that_share_a_name_go_by_their_file_names(library):
    for kind in ("code", "file"):
        (library.folder / f"{kind}_api.json").write_text(json.dumps(PLAIN | {"task_type": kind}))
    assert names(library) == ["code_api", "file_api"]
