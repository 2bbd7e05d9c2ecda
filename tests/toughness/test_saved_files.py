"""The user's files as editors save them: the model gets what the clean file gives, or the user is told why not."""

import json
import re

import pytest

from agent.errors import UserError
from agent.events import Notice
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.learning import put, skill_text

EXAMPLE = {"tool_name": "terminal", "arguments": {"command": "make café"}, "result": "from the template"}
FILES = {
    "home/config.yaml": "# café\nmodel:\n  default: from-config\n  base_url: ${URL}\n  key_env: MY_KEY\n",
    "home/.env": "# café\nMY_KEY=from-dotenv\n",
    "home/SOUL.md": "You work in a café.\nFrom the soul.\n",
    "home/memories/MEMORY.md": "The café opens at 8\n§\nFrom memory\n",
    "home/memories/USER.md": "Likes a café\n§\nFrom the profile\n",
    "home/skills/brew/SKILL.md": skill_text("brew", description="From the café's skill"),
    "home/session-templates/terminal_make.json": json.dumps({"examples": [EXAMPLE]}, indent=1, ensure_ascii=False),
    "project/AGENTS.md": "# Café\nFrom the project.\n",
}
HARMLESS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no last line end": str.rstrip,
    "empty lines around": lambda text: f"\n\n{text}\n\n \n",
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
}


@pytest.fixture
def first_request(environ, tmp_path, project, model):
    variables = {name: environ[name] for name in ("HOME", "HERMES_TUI_HOME")} | {"URL": model.url}

    async def run(files):
        for name, content in files.items():
            put(tmp_path / name, content)
        async with Runtime(load_settings(variables)) as runtime:
            conversation = await runtime.start(Options(project, template="make"))
            events = conversation.subscribe()
            await conversation.ask("Hello")
        request = model.requests[-1]
        sent = [request.body["model"], request.headers["authorization"], re.sub(" +\n", "\n", request.system)]
        return "\n".join(sent), [e.text async for e in events if isinstance(e, Notice) and e.level != "info"]

    return run


@pytest.mark.parametrize("way", HARMLESS)
async def test_a_harmless_difference_changes_nothing(way, first_request):
    clean, warnings = await first_request(FILES)
    assert len(re.findall("from[ -]", clean.lower().replace("from a", ""))) >= len(FILES) and not warnings
    assert await first_request({name: HARMLESS[way](text) for name, text in FILES.items()}) == (clean, [])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("name", FILES)
async def test_another_encoding_is_named_and_the_file_is_kept(name, encoding, first_request, tmp_path):
    try:
        _, told = await first_request(FILES | {name: (saved := FILES[name].encode(encoding))})
    except UserError as error:
        told = [str(error)]
    assert [message for message in told if name in message and "Save the file as UTF-8" in message], told
    assert (tmp_path / name).read_bytes() == saved
