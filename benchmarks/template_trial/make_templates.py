"""Makes the trial's two templates: python -m benchmarks.template_trial.make_templates

The calls are scripted and model-written. They run through the real tools in a copy of `shop`, and the real extraction
turns each session into a template. Neither request is among the trial's tasks.
"""

import asyncio
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from agent.templates.library import Library
from agent.templates.service import Templates
from tests.support.model import ScriptedModel, call, say

HERE = Path(__file__).parent
HIGHEST = "prices = [int(line) for line in open('prices.txt')]\nopen('max.txt', 'w').write(str(max(prices)))"
SORTED = "open('sorted.txt', 'w').writelines(sorted(open('fruit.txt')))"
SESSIONS = {
    "run-and-check": (
        "Write the highest price to max.txt, and the fruit in order to sorted.txt.",
        ("execute_code", {"code": "print(open('prices.txt').read())"}),
        ("execute_code", {"code": f"{HIGHEST}\nprint(open('max.txt').read())"}),
        ("execute_code", {"code": f"{SORTED}\nprint(open('sorted.txt').read())"}),
    ),
    "read-and-write": (
        "Add plum to the fruit, and start a changelog that says so.",
        ("read_file", {"path": "fruit.txt"}),
        ("write_file", {"path": "fruit.txt", "content": "pear\napple\nfig\nplum\n"}),
        ("read_file", {"path": "README.md"}),
        ("write_file", {"path": "CHANGES.md", "content": "- Added plum.\n"}),
    ),
}


async def make(name, request, calls, scratch, model):
    folder = shutil.copytree(HERE / "shop", scratch / "shop")
    environ = {"HERMES_TUI_HOME": str(scratch / "home"), "OPENAI_BASE_URL": model.url, "HERMES_MODEL": model.name}
    settings = load_settings(environ | {"PATH": "/usr/bin:/bin"})
    model.play(*map(call, calls), say("Done."))
    async with Runtime(settings) as runtime:
        conversation = await runtime.start(Options(folder, mode="auto", background_work=False))
        await conversation.ask(request)
        extraction = await Templates(settings, runtime.store).extraction(conversation.id)
    assert len(extraction.kept) == len(calls), [candidate.left_out for candidate in extraction.candidates]
    return replace(
        extraction.template(extraction.kept, name, None, conversation.history.session.created_at), project=""
    )


async def main():
    library = Library(HERE / "templates")
    shutil.rmtree(library.folder, ignore_errors=True)
    for name, (request, *calls) in SESSIONS.items():
        with TemporaryDirectory() as scratch, ScriptedModel() as model:
            print(library.add(await make(name, request, calls, Path(scratch), model)).name)


if __name__ == "__main__":
    asyncio.run(main())
