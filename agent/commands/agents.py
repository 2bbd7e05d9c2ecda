"""`/agents`: the named sub-agents that `delegate_task` can start."""

import asyncio

from agent.commands.base import Command, Result, Say
from agent.common.text import fenced, one_line
from agent.conversation import Conversation
from agent.extensions.agent_files import find_agents


async def _agents(conversation: Conversation, argument: str) -> Result:
    agents, problems = await asyncio.to_thread(find_agents, conversation.settings, conversation.cwd)
    lines = []
    for name, agent in agents.items():
        ignored = f" (ignored here: {', '.join(agent.not_followed)})" if agent.not_followed else ""
        lines.append(f"{name}  {one_line(agent.description)}{ignored}")
    lines += [f"Broken: {one_line(problem, 400)}" for problem in problems]
    return Say(fenced("\n".join(lines)) if lines else "There are no named agents. They go in `.claude/agents`.")


COMMANDS = (Command("agents", "List the named sub-agents", _agents, operator_only=True),)
