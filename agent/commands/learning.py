"""Commands for memory, skills and the journal, and a command for each skill and prompt file."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from agent.commands.base import Command, Result, Say, Send
from agent.common.text import fenced, one_line
from agent.conversation import Conversation
from agent.errors import UserError
from agent.learning.extension import Learning
from agent.learning.memory import DELIMITER
from agent.learning.placeholders import filled
from agent.learning.prompt_files import PromptFile, find_prompts
from agent.learning.skills import Skill
from agent.messages import UserMessage

ENTRIES_SHOWN = 20
_NOT_RUN = "The commands written as !`command` below have not been run. Run them first, for their output."
_LEARNED_USAGE = "[diff N|undo [N]|accept N|reject N]"


async def skill_commands(conversation: Conversation, taken: Collection[str] = ()) -> list[Command]:
    """A built-in command keeps its name, and then a skill does. The one that loses gets `source:name`."""
    learning = conversation.extension(Learning)
    catalogue = await learning.learner.skills()
    prompts, problems = await asyncio.to_thread(find_prompts, conversation.settings.home, conversation.cwd)
    learning.warn([*catalogue.problems, *problems])
    commands: dict[str, Command] = {}

    def add(command: Command, source: str, kind: str) -> None:
        own = (command.name, *command.aliases)
        for name in (*own, f"{source}:{command.name}", f"{source}:{kind}:{command.name}"):
            if name not in taken and name not in commands:
                break
        if name not in own:
            learning.warn([f"/{command.name} is taken, so the {kind} of that name is /{name}."])
        commands[name] = command if name == command.name else replace(command, name=name, aliases=())

    for skill in catalogue.skills.values():
        summary = one_line(skill.description, 100)
        add(Command(skill.name, summary, partial(_use_skill, skill), "[TASK]"), skill.source, "skill")
    for prompt in prompts:
        run, usage = partial(_use_prompt, prompt), prompt.hint or "[ARGUMENTS]"
        command = Command(prompt.name, prompt.description, run, usage, prompt.aliases, operator_only=True)
        add(command, prompt.source, "prompt")
    return list(commands.values())


async def _use_skill(skill: Skill, conversation: Conversation, task: str) -> Result:
    """The instructions are sent as context, so the transcript, search and a memory provider get only what was typed."""
    instructions = await asyncio.to_thread(skill.instructions, conversation.id)
    if "$ARGUMENTS" in instructions:  # otherwise a `$1` in a skill is code
        instructions = filled(instructions, task)[0]
    context = (
        f"The user invoked the skill {skill.name}, whose files are in {skill.folder}. Follow it:\n\n{instructions}"
    )
    return Send(UserMessage(f"/{skill.name} {task}".strip(), context=context))


async def _use_prompt(prompt: PromptFile, conversation: Conversation, arguments: str) -> Result:
    return Send(UserMessage(prompt.expand(arguments), context=_NOT_RUN if "!`" in prompt.body else ""))


async def _review(conversation: Conversation, argument: str) -> Result:
    # When something was saved, the review's own line has said so.
    return None if await conversation.extension(Learning).schedule.review_now() else Say("Nothing to save.")


async def _learned(conversation: Conversation, argument: str) -> Result:
    journal, room = conversation.extension(Learning).learner.journal, conversation.options.scope or None
    match argument.lower().replace("#", "").split():
        case [] | ["list"]:
            entries = await journal.entries(room, ENTRIES_SHOWN)
            lines = "\n".join(entry.line for entry in entries)
            return Say(f"{fenced(lines)}\n`/learned {_LEARNED_USAGE}`" if entries else "Nothing has been learned yet.")
        case ["undo"]:
            verb, entry = "undo", await journal.rows.last_applied(room)
        case ["diff" | "undo" | "accept" | "reject" as verb, number] if number.isdecimal() and len(number) < 19:
            entry = await journal.rows.get(int(number), room)
        case _:
            raise UserError(f"Use /learned {_LEARNED_USAGE}")
    if verb == "diff":
        return Say(fenced(entry.details(), "diff"))
    if room and (verb == "accept" or (verb, entry.kind) == ("undo", "skill")):
        raise UserError("Only the operator can do that, with `hermes-tui learned`.")
    change = {"undo": journal.undo, "accept": journal.accept, "reject": journal.reject}[verb]
    return Say(fenced((await change(entry.id)).line))


async def _memory(conversation: Conversation, argument: str) -> Result:
    parts = []
    for file in conversation.extension(Learning).learner.files.values():
        entries = await asyncio.to_thread(file.read)
        parts += [f"**{file.title}** ({file.usage(entries)})", fenced(DELIMITER.join(entries)) if entries else "Empty."]
    return Say("\n\n".join(parts) or "Memory is turned off in config.yaml.")


async def _skills(conversation: Conversation, argument: str) -> Result:
    catalogue = await conversation.extension(Learning).learner.skills()
    lines = [f"/{name}  {one_line(skill.description)}" for name, skill in catalogue.skills.items()]
    if not conversation.options.scope:
        lines += [f"Broken: {one_line(problem, 400)}" for problem in catalogue.problems]
    return Say(fenced("\n".join(lines)) if lines else "There are no skills yet.")


COMMANDS = (
    Command("review", "Look through this conversation now for things worth keeping", _review),
    Command("learned", "See what was learned, and undo it", _learned, _LEARNED_USAGE, action="learned"),
    Command("memory", "Show what the agent remembers", _memory, action="memory"),
    Command("skills", "Show the skills", _skills, action="skills"),
)
