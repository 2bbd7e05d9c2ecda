"""Calls one tool directly, and tells whether a process still runs."""

import psutil

from agent.policy.actions import Denied
from agent.tools.base import ToolContext
from agent.tools.runner import ask_nobody
from agent.tools.toolbox import FILE_AND_SHELL_TOOLS


class Bench:
    """`await bench.read_file(path="a")`. Every action is permitted, after `while_asking` has run."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.actions = []
        self.events = []
        self.while_asking = lambda: None
        self.deny = False

    def __getattr__(self, name):
        tool = next(tool for tool in FILE_AND_SHELL_TOOLS if tool.name == name)
        context = ToolContext("call", self.workspace, self.events.append, self._permit, ask_nobody)
        return lambda **arguments: tool.run(arguments, context)

    @property
    def live_output(self):
        return "".join(event.text for event in self.events)

    async def _permit(self, action):
        self.actions.append(action)
        self.while_asking()
        if self.deny:
            raise Denied("Denied.")


def running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
