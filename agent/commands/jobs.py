"""`/jobs`: the user's own view of what the agent runs in the background."""

from agent.commands.base import Command, Result, Say
from agent.common.text import fenced, one_line, printable
from agent.conversation import Conversation
from agent.errors import UserError

_USAGE = "[N|stop N]"
_LINES = 30


async def _jobs(conversation: Conversation, argument: str) -> Result:
    if not (jobs := dict(enumerate(conversation.workspace.background.values(), 1))):
        return Say("No job has been started in the background.")
    output = ""
    if argument:
        *verb, word = argument.lower().split()
        number = next((number for number in jobs if str(number) == word), 0)
        if not number or verb not in ([], ["stop"], ["kill"]):
            raise UserError(f"Usage: /jobs {_USAGE}, where N is a number that /jobs lists.")
        jobs = {number: (job := jobs[number])}
        if verb:
            await job.stop(by="user")
        else:
            latest = await job.output.text(max(job.output.size - 8000, 0))
            output = "\n".join(printable(latest).splitlines()[-_LINES:]) or "(no output yet)"
    lines = [f"{number}  {job.state}  {one_line(job.label, 200)}" for number, job in jobs.items()]
    return Say(fenced("\n".join([*lines, output]).rstrip()))


async def _background(conversation: Conversation, argument: str) -> Result:
    if not conversation.workspace.foreground:
        return Say("The agent is not waiting for a command.")
    for job in conversation.workspace.foreground:
        job.send_to_background()
    return None


COMMANDS = (
    Command("background", "Send the running command to the background", _background, aliases=("bg",)),
    Command("jobs", "List the background jobs, show one's output or stop it", _jobs, _USAGE, operator_only=True),
)
