"""`delegate_task`: sub-agents on the same loop, with fresh histories and the parent's approvals."""

import asyncio
from collections.abc import Sequence

from agent.context.fork import Fork
from agent.errors import ToolError
from agent.events import Event, Notice, ToolCompleted, ToolOutput, ToolStarted, UsageReported
from agent.extension import Extension
from agent.extensions.surroundings import Surroundings
from agent.llm.base import ModelError
from agent.llm.fallback import WithFallback
from agent.loop import run_turn
from agent.messages import Json, Prefix, UserMessage
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

MAX_TASKS = 5
MAX_ROUNDS = 50
_PARENT_ONLY = {"delegate_task", "clarify", "todo", "memory", "skill_manage"}
_ROLE = (
    "You are a sub-agent with one task. Nobody can answer questions. Your last message goes to the agent that "
    "sent you: state what you found or changed, exactly and briefly."
)


class Delegation(Extension):
    async def tools(self) -> Sequence[Tool]:
        task = {"goal": {"type": "string"}, "context": {"type": "string"}}
        description = (
            f"Give a self-contained goal to a sub-agent, or up to {MAX_TASKS} tasks to run in parallel. "
            "They see only goal and context, and return a summary."
        )
        tasks = {"type": "array", "items": parameters("goal", **task)}
        return [Tool("delegate_task", description, parameters(**task, tasks=tasks), self._run, kind="execute")]

    async def _run(self, arguments: Json, context: ToolContext) -> ToolResult:
        tasks = arguments.get("tasks") or [arguments]
        if len(tasks) > MAX_TASKS or not all(task.get("goal", "").strip() for task in tasks):
            raise ToolError(f"Give a goal, or up to {MAX_TASKS} tasks that each have one.")
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(self._sub_agent(n, task, context)) for n, task in enumerate(tasks)]
        results = [task.result() for task in running]
        display = "\n\n".join(result.get("summary") or result.get("error", "") for result in results)
        return ToolResult({"results": results}, display, ok=all(r["status"] == "completed" for r in results))

    async def _sub_agent(self, index: int, task: Json, context: ToolContext) -> Json:
        conversation = self.conversation

        def emit(event: Event) -> None:
            if isinstance(event, ToolStarted | ToolOutput | ToolCompleted | Notice):
                context.emit(event)
            elif isinstance(event, UsageReported):
                context.emit(UsageReported(event.usage, "delegation"))

        tools = [tool for tool in conversation.toolbox.offered if tool.name not in _PARENT_ONLY]
        assert conversation.history.prefix
        system = f"{conversation.history.prefix.system}\n\n{_ROLE}"  # with the user's instructions and memory
        prefix = Prefix(system, tuple(tool.definition for tool in tools), plain_results=True)
        fork = Fork(prefix, (), conversation.id)
        told = f"{conversation.extension(Surroundings).for_a_sub_agent()}\n\n{task.get('context', '')}".strip()
        history = fork.scratch(UserMessage(task["goal"], context=told))
        runner = conversation.sub_agent_runner(tools, emit, context.call_id, index)
        model = WithFallback(conversation.model, conversation.settings, conversation.runtime.model)
        try:
            end = await run_turn(model, history, runner, emit, MAX_ROUNDS)
        except ModelError as error:
            return {"task_index": index, "status": "failed", "error": str(error)}
        if end.reason == "max_rounds":
            return {"task_index": index, "status": "failed", "error": f"Not done after {MAX_ROUNDS} rounds."}
        if end.reason == "max_tokens":
            return {"task_index": index, "status": "failed", "error": "Its report was cut off.", "summary": end.output}
        return {"task_index": index, "status": "completed", "summary": end.output}
