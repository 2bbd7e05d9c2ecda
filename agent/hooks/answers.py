"""What a hook's exit code and output mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agent.common.safe_json import mapping, parsed, string
from agent.common.text import clipped, one_line, printable, well_formed
from agent.hooks.definitions import Hook
from agent.messages import Json

MAX_CHARACTERS = 10_000
Decision = Literal["deny", "ask", "allow", ""]
_STRONGEST_FIRST: tuple[Decision, ...] = ("deny", "ask", "allow", "")
_DECISIONS: dict[str, Decision] = {"deny": "deny", "block": "deny", "ask": "ask", "allow": "allow", "approve": "allow"}
_PLAIN_OUTPUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_NO_REASON = "The hook gave no reason."


@dataclass(frozen=True)
class Answer:
    decision: Decision = ""  # `deny` objects to what is happening: the call, the prompt, the stop
    reason: str = ""
    context: str = ""  # for the model
    message: str = ""  # for the user
    halt: str = ""  # why the whole turn is to end
    new_input: Json | None = None
    failure: str = ""  # why the hook gave no answer. What it was asked about goes ahead


def read_answer(hook: Hook, exit_code: int, stdout: str, stderr: str) -> Answer:
    stdout, stderr = stdout.strip(), _text(stderr)
    output = mapping(parsed(stdout)) if stdout.startswith("{") else {}
    if exit_code == 2 and hook.event == "pre_tool_call":
        return Answer("deny", _hermes_answer(hook, output).reason or stderr or _NO_REASON)
    if hook.is_hermes and output:
        return _hermes_answer(hook, output)
    if exit_code == 2 and not hook.is_hermes:
        from_json = _claude_answer(output)
        # Claude Code takes no exit code as the answer to a request for permission.
        if hook.event == "PermissionRequest":
            return from_json
        return Answer("deny", stderr or from_json.reason or _NO_REASON, message=from_json.message, halt=from_json.halt)
    if output:
        return _claude_answer(output)
    if exit_code:
        return Answer(failure=f"ended with exit code {exit_code}" + (f": {one_line(stderr, 300)}" if stderr else ""))
    if hook.event in _PLAIN_OUTPUT_IS_CONTEXT:
        return Answer(context=_text(stdout) if stdout != "{}" else "")
    if (stdout.startswith("{") or (stdout and hook.fails_closed)) and not isinstance(parsed(stdout), dict):
        return Answer(failure=f"wrote JSON that is not valid: {one_line(stdout)}")
    return Answer()


def combined(answers: Sequence[Answer]) -> Answer:
    decision: Decision = next(
        (each for each in _STRONGEST_FIRST if any(answer.decision == each for answer in answers)), ""
    )
    return Answer(
        decision=decision,
        reason="\n\n".join(answer.reason for answer in answers if answer.reason and answer.decision == decision),
        context="\n\n".join(answer.context for answer in answers if answer.context),
        halt=" ".join(answer.halt for answer in answers if answer.halt),
        new_input=next((answer.new_input for answer in reversed(answers) if answer.new_input is not None), None),
    )


def _claude_answer(output: Json) -> Answer:
    specific = mapping(output.get("hookSpecificOutput"))
    permission = mapping(specific.get("decision"))
    word = specific.get("permissionDecision") or permission.get("behavior") or output.get("decision")
    decision = _DECISIONS.get(string(word).lower(), "")
    reason = _text(specific.get("permissionDecisionReason") or permission.get("message") or output.get("reason"))
    halts = output.get("continue") is False or permission.get("interrupt") is True
    return Answer(
        decision=decision,
        reason=reason or (_NO_REASON if decision == "deny" else ""),
        context=_text(specific.get("additionalContext") or output.get("additionalContext")),
        message=_text(output.get("systemMessage")),
        halt=(_text(output.get("stopReason")) or reason or _NO_REASON) if halts else "",
        new_input=mapping(specific.get("updatedInput") or permission.get("updatedInput")) or None,
    )


def _hermes_answer(hook: Hook, output: Json) -> Answer:
    words = {string(output.get(key)).lower() for key in ("action", "decision")}
    reason = _text(output.get("message") or output.get("reason"))
    if hook.event == "pre_tool_call" and "block" in words:
        return Answer("deny", reason or _NO_REASON)
    if hook.event == "pre_tool_call" and "modify" in words:
        return Answer(failure="asks to modify the call. Here only a PreToolUse hook can, with updatedInput.")
    if hook.event == "pre_verify" and words & {"block", "continue"} and reason:
        return Answer("deny", reason)
    return Answer(context=_text(output.get("context")))


def _text(value: object) -> str:
    return well_formed(printable(clipped(string(value).strip(), MAX_CHARACTERS)))
