"""The template trial: python -m benchmarks.template_trial FOLDER, with OPENAI_BASE_URL and HERMES_MODEL set.

The model first works through each project's lessons, and the default extraction makes its sessions into templates. Then
it tries the other tasks with and without them. All is kept in FOLDER as it comes, so a stopped trial carries on.
"""

import argparse
import asyncio
import os
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from agent.templates.library import Library
from agent.templates.service import Templates
from agent.trial.report import CONTROL, append_result, compare, read_results
from agent.trial.runner import Runner, Step, Task, transcript

HERE = Path(__file__).parent
PROJECTS = yaml.safe_load((HERE / "tasks.yaml").read_text())
CONFIG = {"model": {"max_tokens": 72, "extra_body": {"temperature": 0.2}}, "agent": {"small_model": True}}
MAX_ROUNDS = 4
# Every project has this file, so one file-heavy template serves them all.
FILE_LESSONS = [("Read notes.txt.", "true", ""), ("Write Closed on Friday to notes.txt.", "true", "")]
ROUNDS_OF_WORK = [
    ("commands", "loop"),
    ("commands", CONTROL),
    ("plain", "loop"),
    ("plain", CONTROL),
    ("commands", "files"),
]


async def learn(name, project, lessons, settings, folder):
    """If a session does not get through the lessons, the user starts another and gives the commands from the start."""
    library = Library(folder / "templates")
    if known := [template for template in library.read().templates if template.name == name]:
        return known[0]
    told = [
        (f"{request} Use the terminal command `{solution}`", check, solution) for request, check, solution in lessons
    ]
    for number, attempt in enumerate((lessons, told), 1):
        log = folder / f"lesson-{name}-{number}.txt"
        if not log.exists() and (extraction := await teach(project, attempt, settings, log)):
            library.add(template := replace(extraction.template(extraction.kept, name, None, 0), project=""))
            return template
    raise SystemExit(f"The model did not get through the lessons for {name}. Delete their logs to try again.")


async def teach(project, lessons, settings, log):
    """Where the model fails, the user gives it the command, as people do. The calls are all its own."""
    with TemporaryDirectory() as scratch:
        work = shutil.copytree(HERE / "projects" / project, Path(scratch, project))
        options = Options(work, mode="sandbox", max_rounds=2, interactive=False, background_work=False)
        async with Runtime(settings) as runtime:
            conversation = await runtime.start(options)
            for request, check, solution in lessons:
                for message in (request, f"That did not do it. Run this: {solution}"):
                    await conversation.ask(message)
                    if not (failed := await (await asyncio.create_subprocess_shell(check, cwd=work)).wait()):
                        break
                if failed:
                    break
            await asyncio.to_thread(log.write_text, "\n".join(transcript(conversation.history)) + "\n")
            return None if failed else await Templates(settings, runtime.store).extraction(conversation.id)


async def run_all(folder, scratch, only):
    (scratch / "home").mkdir()
    (scratch / "home" / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    settings = load_settings({**os.environ, "HERMES_TUI_HOME": str(scratch / "home")})
    runner = Runner(settings, scratch, None, MAX_ROUNDS, 1800, confined=True)
    done = {run.key for run in read_results(folder / "results.jsonl") if not run.error}
    # One arm's runs go together, so that a slow server reads each seed once.
    for kind, arm in [("practice", "loop")] if only.startswith("practice") else ROUNDS_OF_WORK:
        for project, listed in PROJECTS.items():
            for number, (request, check, _) in enumerate(listed.get(kind, ()), 1):
                task = Task(f"{kind}/{project}/{number}", request, HERE / "projects" / project, check)
                if (task.name, 1, arm) in done or not task.name.startswith(only):
                    continue
                name, lessons = ("files", FILE_LESSONS) if arm == "files" else (project, listed["lessons"])
                template = replace(await learn(name, project, lessons, settings, folder), name=arm) if arm else None
                append_result(folder / "results.jsonl", run := await runner.run(Step(task, 1, template)))
                print(task.name, arm or "none", run.error or ("passed" if run.passed else "failed"), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="run the tasks whose names start so, such as plain or practice")
    parser.add_argument("--report", action="store_true", help="run nothing, and print the figures so far")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if not arguments.report:
        with TemporaryDirectory() as scratch:
            asyncio.run(run_all(arguments.folder, Path(scratch), arguments.only))
    runs = read_results(arguments.folder / "results.jsonl")
    for kind, arm in ROUNDS_OF_WORK:
        if arm:
            print(f"\n{kind} tasks,", compare([run for run in runs if run.task.startswith(kind)], arm))


if __name__ == "__main__":
    main()
