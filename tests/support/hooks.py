"""Hooks in the shape of https://code.claude.com/docs/en/hooks."""

import json
import shlex


def on(event, command, matcher="", **fields):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **fields}]}]}


def answering(**output):
    return f"echo {shlex.quote(json.dumps(output))}"


def deciding(decision, **fields):
    return answering(hookSpecificOutput={"permissionDecision": decision, **fields})
