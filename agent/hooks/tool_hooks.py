"""The hooks around a tool call: before it, at its approval and after it."""

import json
from dataclasses import replace

from agent.common.safe_json import mapping, parsed
from agent.common.text import clipped
from agent.context.fork import running_sub_agent
from agent.extension import Extension, Host
from agent.hooks.answers import Answer
from agent.hooks.claude_tools import as_our_arguments, as_tool_response, as_tool_uses
from agent.hooks.runner import HookRunner, Occasion
from agent.messages import Json, ToolCall, ToolMessage
from agent.policy.actions import Action, Denied, Opaque
from agent.policy.rules import Verdict
from agent.tools.arguments import preview

_ASK_FOR_THEMSELVES = ("terminal", "write_file", "patch")  # their own question shows the command or the diff
_HERMES_STATUS = {"ok": "ok", "denied": "blocked"}


class ToolHooks(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self.runner = HookRunner(conversation)
        self.halt = ""  # why a hook wants the turn to end
        self.changed_paths: dict[str, None] = {}  # in this turn
        self._running: dict[str, tuple[ToolCall, Answer]] = {}  # each call as it runs, and what the hooks said to it

    async def fire(self, *occasions: Occasion) -> Answer:
        answer = await self.runner.fire(*occasions)
        self.halt = self.halt or answer.halt
        return answer

    def tell(self, text: str) -> None:
        """Give a notice to the agent or sub-agent that made the call."""
        (running_sub_agent.get() or self.conversation).notices.add(text)

    async def before_tool(self, call: ToolCall) -> ToolCall:
        occasions = self._occasions(call, "PreToolUse")
        answer = Answer() if self.halt else await self.fire(*occasions, self._for_hermes(call, "pre_tool_call"))
        if self.halt:
            raise Denied(f"Denied: a hook has stopped the turn. {self.halt}")
        self.tell(answer.context)
        if answer.decision == "deny":
            raise Denied(f"Denied by a hook: {answer.reason}")
        if len(occasions) > 1 and answer.decision == "allow":
            answer = replace(answer, decision="")  # it may have allowed one of the files, and not the rest
        if answer.new_input is not None:
            if len(occasions) > 1:
                raise Denied("Denied: a hook must change part of this call.", "Make one call for each part.")
            call = replace(call, arguments=json.dumps(as_our_arguments(call, answer.new_input)))
            self.tell(f"A hook changed your {call.name} call. It ran with: {clipped(call.arguments, 2000)}")
        self._running[call.id] = call, answer
        if answer.decision == "ask" and call.name not in _ASK_FOR_THEMSELVES:
            await self.conversation.permit(call, Opaque(answer.reason, call.arguments, read_only=True))
            self._running[call.id] = call, Answer("allow")  # one yes is enough
        return call

    async def before_approval(self, call: ToolCall, action: Action, verdict: Verdict) -> Verdict | None:
        if call.id not in self._running or (isinstance(action, Opaque) and action.from_sandbox):
            return None  # no hook was shown it
        call, answer = self._running[call.id]
        if answer.decision == "allow":
            return replace(verdict, decision="allow")
        if answer.decision == "ask":
            verdict = replace(verdict, decision="ask", reason=f"A hook asks for your yes. {answer.reason}".strip())
        if verdict.decision != "ask":
            return None
        occasions = self._occasions(call, "PermissionRequest")
        answer = await self.fire(*occasions)
        if answer.decision == "deny":
            return replace(verdict, decision="deny", reason=f"a hook refused it. {answer.reason}")
        if answer.decision == "allow" and answer.new_input is None and len(occasions) == 1:
            return replace(verdict, decision="allow")
        if self.conversation.options.interactive:
            fields = {"message": f"Hermes needs your permission to use {call.name}"}
            fields["notification_type"] = "permission_prompt"
            request = {"command": preview(call), "description": verdict.reason}
            waiting = Occasion("Notification", fields, ["permission_prompt"]), Occasion("pre_approval_request", request)
            self.runner.background.spawn(self.runner.fire(*waiting))
        return verdict

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> None:
        call, _ = self._running.pop(call.id, (call, None))
        self.changed_paths |= dict.fromkeys(result.paths)
        error = None if result.outcome == "ok" else mapping(parsed(result.text)).get("error") or result.display
        extra = {"result": result.text, "status": _HERMES_STATUS.get(result.outcome, "error"), "error_message": error}
        occasions = [self._for_hermes(call, "post_tool_call", extra | {"duration_ms": round(result.duration * 1000)})]
        if result.outcome == "ok":
            occasions += self._occasions(call, "PostToolUse", result)
        elif result.outcome == "failed":
            failures = self._occasions(call, "PostToolUseFailure")
            occasions += [replace(each, fields=each.fields | {"error": error}) for each in failures]
        answer = await self.fire(*occasions)
        if said := "\n\n".join(filter(None, [answer.reason if answer.decision == "deny" else "", answer.context])):
            self.tell(f"After your call {call.name} ({preview(call)}), a hook of the user's says:\n\n{said}")

    def _occasions(self, call: ToolCall, event: str, result: ToolMessage | None = None) -> list[Occasion]:
        occasions = []
        for use in as_tool_uses(call, self.conversation.cwd):
            fields: Json = {"tool_name": use.name, "tool_input": use.input, "tool_use_id": call.id}
            if result:
                fields["tool_response"] = as_tool_response(use, result)
            occasions.append(Occasion(event, fields, (*use.names, call.name), use, call.id))
        return occasions

    def _for_hermes(self, call: ToolCall, event: str, extra: Json | None = None) -> Occasion:
        fields = {"tool_name": call.name, "tool_input": call.parsed(), "tool_call_id": call.id, **(extra or {})}
        return Occasion(event, fields, [call.name], call_id=call.id)
