"""The moments of a session at which hooks run, beside those around a tool call."""

import asyncio
from collections import Counter

from agent.context.fork import SubAgent
from agent.events import Notice, TurnCancelled, TurnCompleted, TurnEnd
from agent.extension import Host
from agent.hooks.runner import Occasion
from agent.hooks.tool_hooks import ToolHooks
from agent.messages import Json, UserMessage
from agent.policy.actions import Denied

MAX_CONTINUATIONS = 8
IDLE_SECONDS = 60
CLOSING_SECONDS = 5  # for hooks that are still running in the background


class Hooks(ToolHooks):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._starting: asyncio.Task[None] | None = None
        self._idling: asyncio.Task[None] | None = None
        self._continued: Counter[str] = Counter()  # in this turn, by a sub-agent's id; "" is the main agent

    async def open(self) -> None:
        await self.runner.load()
        for problem in self.runner.problems:
            self.runner.warn_once(problem)
        await self.runner.allowed(self.runner.hooks)
        fresh = "clear" if self.conversation.options.after_another else "startup"
        self._starting = self.runner.background.spawn(self._start("resume" if self.conversation.history else fresh))

    async def on_message(self, message: UserMessage) -> UserMessage | None:
        if self._idling:
            self._idling.cancel()
        if starting := self._starting:
            self._starting = None  # a message that is interrupted here must not make the next one wait again
            await asyncio.wait([starting])
        if message.origin != "user":
            return None
        answer = await self.runner.fire(Occasion("UserPromptSubmit", {"prompt": message.text}))
        if answer.halt or answer.decision == "deny":
            raise Denied(f"A hook refused it: {answer.halt or answer.reason}")
        return message if answer.context in message.context else message.with_more(answer.context)

    async def before_turn(self, message: UserMessage) -> str:
        self.halt = ""
        self.changed_paths.clear()
        self._continued.clear()
        if is_first := not self.conversation.history:
            await self.fire(Occasion("on_session_start"))
        fields = {"user_message": message.text, "is_first_turn": is_first, "sender_id": message.sender_id}
        return (await self.fire(Occasion("pre_llm_call", fields))).context

    async def before_request(self) -> str:
        if self.halt:
            raise Denied(f"A hook stopped the turn: {self.halt}")
        return ""

    async def before_stop(self, end: TurnCompleted) -> str:
        attempt = self._continued[""]
        occasions = [Occasion("Stop", {"stop_hook_active": attempt > 0, "last_assistant_message": end.output})]
        if self.changed_paths:
            fields = {"attempt": attempt, "final_response": end.output, "changed_paths": list(self.changed_paths)}
            occasions.append(Occasion("pre_verify", fields | {"coding": True}))
        return await self._reason_to_go_on("", *occasions)

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        fields: Json = {"completed": isinstance(end, TurnCompleted), "interrupted": isinstance(end, TurnCancelled)}
        occasions = [Occasion("on_session_end", fields)]  # despite its name, Hermes Agent fires it after each turn
        if isinstance(end, TurnCompleted):
            occasions.append(
                Occasion("post_llm_call", {"user_message": message.text, "assistant_response": end.output})
            )
        self.runner.background.spawn(self.runner.fire(*occasions))
        if self.conversation.options.interactive:
            self._idling = self.runner.background.spawn(self._notify_when_idle())

    async def before_sub_agent(self, agent: SubAgent) -> None:
        fields = {"child_session_id": agent.id, "child_role": agent.kind, "child_goal": agent.added[0].text}
        names = [agent.kind or "general-purpose"]
        self.tell((await self.fire(Occasion("SubagentStart", {}, names), Occasion("subagent_start", fields))).context)

    async def before_sub_agent_stop(self, agent: SubAgent, end: TurnCompleted) -> str:
        fields = {"stop_hook_active": self._continued[agent.id] > 0, "last_assistant_message": end.output}
        stop = Occasion("SubagentStop", fields, [agent.kind or "general-purpose"])
        if not (reason := await self._reason_to_go_on(agent.id, stop)):
            fields = {"child_session_id": agent.id, "child_role": agent.kind, "child_summary": end.output}
            await self.fire(Occasion("subagent_stop", fields | {"child_status": "completed"}))
        return reason

    async def before_compaction(self, focus: str, *, manual: bool) -> None:
        trigger = "manual" if manual else "auto"
        fields = {"trigger": trigger, "custom_instructions": focus}
        answer = await self.runner.fire(Occasion("PreCompact", fields, [trigger]))
        if answer.halt or answer.decision == "deny":
            raise Denied(f"A hook prevented the compaction: {answer.halt or answer.reason}")

    async def after_compaction(self, summary: str, *, manual: bool) -> None:
        trigger = "manual" if manual else "auto"
        await self.runner.fire(Occasion("PostCompact", {"trigger": trigger, "compact_summary": summary}, [trigger]))
        await self._start("compact")

    async def close(self) -> None:
        if self._idling:
            self._idling.cancel()
        try:
            if running := list(self.runner.background):
                await asyncio.wait(running, timeout=CLOSING_SECONDS)
            await self.runner.background.close()
            fields = {"reason": "prompt_input_exit" if self.conversation.options.interactive else "other"}
            ending = Occasion("SessionEnd", fields, [fields["reason"]])
            await self.runner.fire(ending, Occasion("on_session_finalize", fields))
        finally:
            await self.runner.background.close()

    async def _start(self, source: str) -> None:
        fields = {"source": source, "model": self.conversation.model.endpoint.model}
        answer = await self.runner.fire(Occasion("SessionStart", fields, [source]))
        self.conversation.notices.add(answer.context, topic="SessionStart")
        if answer.decision == "deny":  # which prevents nothing here
            self.conversation.emit(Notice(answer.reason, "warning"))

    async def _reason_to_go_on(self, who: str, *occasions: Occasion) -> str:
        answer = await self.runner.fire(*occasions)
        if answer.halt:
            self.conversation.emit(Notice(f"A hook stopped the turn: {answer.halt}"))
            if not who:
                self.halt = answer.halt  # else a failing `--until` would keep the turn going
        if self.halt or answer.halt or answer.decision != "deny":
            return ""
        if self._continued[who] == MAX_CONTINUATIONS:
            told = f"A hook has kept the agent going {MAX_CONTINUATIONS} times, and still objects: {answer.reason}"
            self.conversation.emit(Notice(told, "warning"))
            return ""
        self._continued[who] += 1
        return f"A hook of the user's says that you are not done:\n\n{answer.reason}"

    async def _notify_when_idle(self) -> None:
        if any(hook.event == "Notification" for hook in self.runner.hooks):
            await asyncio.sleep(IDLE_SECONDS)
            fields = {"message": "Hermes is waiting for your input", "notification_type": "idle_prompt"}
            await self.runner.fire(Occasion("Notification", fields, ["idle_prompt"]))
