"""What a model of a few billion parameters is told instead: a short prompt, and four tools with no options.

Given the full prompt, or a tool's optional arguments, SmolLM3 answers that it cannot run anything.
"""

from agent.configuration.endpoints import Endpoint
from agent.messages import Json
from agent.settings import Settings

IDENTITY = "You are Hermes, an agent on the user's computer."
HABITS = (
    "You act only by calling tools. Start your reply with a tool call, and never explain how to do the task. "
    "When it is done, say so in one short sentence."
)


def _definition(name: str, description: str, *arguments: str) -> Json:
    properties = {argument: {"type": "string"} for argument in arguments}
    if "path" in properties:
        properties["path"]["description"] = "Relative to the project"  # or it writes /path/to/…
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"name": name, "description": description, "parameters": parameters}


DEFINITIONS = {
    definition["name"]: definition
    for definition in (
        _definition(
            "terminal", "Run a shell command in the project: test, build, copy, move, list or anything else.", "command"
        ),
        _definition("read_file", "Read a file of the project.", "path"),
        _definition("write_file", "Write a whole file.", "path", "content"),
        _definition("patch", "Replace some text in a file.", "path", "old_string", "new_string"),
    )
}


def is_small(settings: Settings, endpoint: Endpoint) -> bool:
    known = endpoint.provider == "local" and "smollm" in endpoint.model.lower()
    return settings.config.section("agent").flag("small_model", default=known)
