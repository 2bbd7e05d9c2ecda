import pytest

from agent.context.system_prompt import base_prompt
from agent.policy.trust import set_trusted
from tests.support.files import write_files


@pytest.fixture
def prompt(settings, project):
    async def build(files):
        write_files(project, files)
        warnings = []
        return await base_prompt(settings, project, warnings.append), " ".join(each.text for each in warnings)

    return build


async def test_imports_are_relative_read_once_and_not_taken_from_code(prompt):
    text, warnings = await prompt(
        {
            "CLAUDE.md": "See @docs/a.md, not `@span.md`.\n```\n@fence.md\n```\nAsk @ann or me@span.md. @gone.md",
            "CLAUDE.local.md": "LOCAL",
            "docs/a.md": "\ufeffFIRST\r\n@b.md\r\n",
            "docs/b.md": "SECOND @a.md @../CLAUDE.md",
            "span.md": "SPAN",
            "fence.md": "FENCE",
        }
    )
    assert [text.count(word) for word in ("LOCAL", "FIRST", "SECOND", "SPAN", "FENCE")] == [1, 1, 1, 0, 0]
    assert warnings.endswith("CLAUDE.md imports @gone.md, and there is no such file.")


async def test_imports_go_four_deep(prompt):
    text, warnings = await prompt({"AGENTS.md": "@1.md"} | {f"{n}.md": f"HOP{n} @{n + 1}.md" for n in range(1, 6)})
    assert "HOP4" in text and "HOP5" not in text and "over 4 imports deep" in warnings


@pytest.mark.parametrize("name", ["../outside.md", "~/outside.md", ".env"])
async def test_an_import_of_a_private_file_waits_for_trust(prompt, settings, project, name):
    files = {"CLAUDE.md": f"@{name}", name.replace("~", "../user"): "PRIVATE"}
    text, warnings = await prompt(files)
    assert "PRIVATE" not in text and "/trust" in warnings
    set_trusted(settings.home, project, trusted=True)
    assert "PRIVATE" in (await prompt(files))[0]


async def test_only_rules_without_paths_are_there_at_the_start(prompt):
    rules = {"style.md": "ALWAYS", "web/ts.md": "---\npaths: **/*.ts\n---\nLATER", "bad.md": "---\npaths: a\nBAD"}
    text, warnings = await prompt({f".claude/rules/{name}": body for name, body in rules.items()})
    assert "ALWAYS" in text and "LATER" not in text and "bad.md: the front matter is never closed" in warnings
