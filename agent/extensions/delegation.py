"""`delegate_task`: sub-agents on the same loop, with fresh histories and the parent's approvals."""

import asyncio
from collections.abc import Sequence

from agent.common.text import counted, well_formed
from agent.context.fork import Fork, SubAgent, running_sub_agent
from agent.errors import ToolError, UserError
from agent.events import (
    Emit,
    Event,
    Notice,
    SubAgentEnded,
    ToolCompleted,
    ToolOutput,
    ToolStarted,
    TurnCompleted,
    UsageReported,
)
from agent.extension import Denied, Extension, Host
from agent.extensions.agent_files import AgentFile, agent_named, find_agents, listing
from agent.extensions.surroundings import Surroundings
from agent.llm.base import Model
from agent.llm.fallback import WithFallback
from agent.loop import run_turn
from agent.messages import AssistantMessage, Json, Prefix, ToolCall, UserMessage
from agent.tools.base import Tool, ToolContext, ToolResult, parameters
from agent.tools.runner import ToolRunner

MAX_TASKS = 5
MAX_ROUNDS = 50
_PARENT_ONLY = {"delegate_task", "clarify", "todo", "memory", "skill_manage"}
_ROLE = (
    "You are a sub-agent with one task. Nobody can answer questions. Your last message goes to the agent that "
    "sent you: state what you found or changed, exactly and briefly."
)


class Delegation(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._agents: dict[str, AgentFile] | None = None  # as they were when the model was told of them
        self._running: dict[str, AgentFile] = {}  # by the sub-agent's id

    async def tools(self) -> Sequence[Tool]:
        if self._agents is None:
            self._agents, problems = await self._find_agents()
            for problem in problems if not self.conversation.options.scope else ():
                self.conversation.emit(Notice(f"{problem} That agent is left out.", "warning"))
        task = {"goal": {"type": "string"}, "context": {"type": "string"}}
        description = (
            f"Give a self-contained goal to a sub-agent, or up to {MAX_TASKS} tasks to run in parallel. "
            "They see only goal and context, and return a summary."
        )
        if self._agents:
            task["agent"] = {"type": "string"}
            description += f" `agent` may name one of these:\n{listing(self._agents)}"
        tasks = {"type": "array", "items": parameters("goal", **task)}
        return [Tool("delegate_task", description, parameters(**task, tasks=tasks), self._run, kind="execute")]

    async def before_tool(self, call: ToolCall) -> None:
        # Leaving a tool out is not enough, since `tool_call` leads to any of a server's.
        if (agent := running_sub_agent.get()) and not self._running[agent.id].may_use(call.name):
            raise Denied(f"Denied: the agent {agent.kind} may not use {call.name}.")

    async def _find_agents(self) -> tuple[dict[str, AgentFile], list[str]]:
        conversation = self.conversation
        personal = not conversation.options.scope
        return await asyncio.to_thread(find_agents, conversation.settings, conversation.cwd, personal=personal)

    async def _run(self, arguments: Json, context: ToolContext) -> ToolResult:
        tasks = arguments.get("tasks") or [arguments]
        if len(tasks) > MAX_TASKS or not all(task.get("goal", "").strip() for task in tasks):
            raise ToolError(f"Give a goal, or up to {MAX_TASKS} tasks that each have one.")
        names = [str(task.get("agent") or arguments.get("agent") or "") for task in tasks]
        agents = (await self._find_agents())[0] if any(names) else {}
        jobs = [(task, agent_named(name, agents)) for task, name in zip(tasks, names, strict=True)]

        async def run(index: int) -> Json:
            result = await self._sub_agent(index, *jobs[index], context)
            context.emit(SubAgentEnded(context.call_id, index, "ok" if result["status"] == "completed" else "failed"))
            return result

        async with asyncio.TaskGroup() as group:
            running = [group.create_task(run(index)) for index in range(len(jobs))]
        results = [{"task_index": index, **task.result()} for index, task in enumerate(running)]
        display = "\n\n".join(result.get("summary") or result.get("error", "") for result in results)
        return ToolResult({"results": results}, display, ok=all(r["status"] == "completed" for r in results))

    async def _sub_agent(self, index: int, task: Json, file: AgentFile, context: ToolContext) -> Json:
        conversation = self.conversation

        def emit(event: Event) -> None:
            if isinstance(event, ToolStarted | ToolOutput | ToolCompleted | Notice):
                context.emit(event)
            elif isinstance(event, UsageReported):
                context.emit(UsageReported(event.usage, "delegation"))

        offered = conversation.toolbox.offered
        tools = [tool for tool in offered if tool.name not in _PARENT_ONLY and file.may_use(tool.name)]
        assert conversation.history.prefix  # which has the user's instructions and memory
        system = well_formed(f"{conversation.history.prefix.system}\n\n{_ROLE}\n\n{file.prompt}".rstrip())
        prefix = Prefix(system, tuple(tool.definition for tool in tools), plain_results=True)
        told = f"{conversation.extension(Surroundings).for_a_sub_agent()}\n\n{task.get('context', '')}".strip()
        opening = UserMessage(task["goal"], context=told)
        agent = SubAgent(Fork(prefix, (), conversation.id), opening, f"{context.call_id}.{index}", file.name)
        runner = conversation.sub_agent_runner(tools, emit, context.call_id, index, file.name)
        max_rounds = min(file.max_rounds, conversation.settings.max_rounds) or MAX_ROUNDS
        running_sub_agent.set(agent)
        self._running[agent.id] = file
        try:
            model = conversation.runtime.model(file.endpoint(conversation.settings, conversation.model.endpoint))
            model = WithFallback(model, conversation.settings, conversation.runtime.model)
            end = await self._until_done(agent, model, runner, emit, max_rounds)
        except UserError as error:
            return {"status": "failed", "error": str(error)}
        finally:
            del self._running[agent.id]
        if end.reason == "max_rounds":
            return {"status": "failed", "error": f"Not done after {counted(max_rounds, 'round')}."}
        if end.reason == "max_tokens":
            return {"status": "failed", "error": "Its report was cut off.", "summary": end.output}
        return {"status": "completed", "summary": end.output}

    async def _until_done(
        self, agent: SubAgent, model: Model, runner: ToolRunner, emit: Emit, max_rounds: int
    ) -> TurnCompleted:
        """Run the loop, and again for as long as an extension has a reason to go on."""
        extensions = self.conversation.extensions
        await extensions.each(lambda extension: extension.before_sub_agent(agent))
        while True:
            rounds = sum(isinstance(message, AssistantMessage) for message in agent.added)
            end = await run_turn(model, agent, runner, emit, max_rounds - rounds)
            if end.reason != "answered" or not await self._is_told_to_go_on(agent, end):
                return end

    async def _is_told_to_go_on(self, agent: SubAgent, end: TurnCompleted) -> bool:
        reasons = await self.conversation.extensions.each(lambda extension: extension.before_sub_agent_stop(agent, end))
        for reason in reasons:
            agent.notices.add(reason)
        return any(reasons)
