"""Named sub-agents, each a Markdown file with its prompt, tools and model. Finding and reading them blocks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from agent.common.files import read_text
from agent.common.names import Place, distinct_names, namesakes, slug
from agent.common.text import one_line
from agent.configuration.config import Section
from agent.configuration.endpoints import REASONING_EFFORTS, Endpoint, read_endpoint, with_model
from agent.configuration.front_matter import described, split_front_matter
from agent.configuration.home import project_root
from agent.errors import ToolError, UserError
from agent.settings import Settings

PROJECT_FOLDERS = (".agents/agents", ".claude/agents", ".hermes/agents")
LISTING_CHARACTERS = 4000
_LEAD_TO_MCP_TOOLS = ("tool_search", "tool_call")
_NOT_FOLLOWED = ("hooks", "mcpServers", "permissionMode", "isolation", "memory", "background")
_CLAUDE_ALIASES = ("inherit", "sonnet", "opus", "haiku", "fable")
_CLAUDE_TOOLS = {
    "bash": ("terminal", "process", "execute_code"),
    "read": ("read_file",),
    "write": ("write_file",),
    "edit": ("patch",),
    "multiedit": ("patch",),
    "grep": ("search_files",),
    "glob": ("search_files",),
    "ls": ("search_files",),
    "webfetch": ("web_extract",),
    "websearch": ("web_search",),
    "skill": ("skill_view", "skills_list"),
}


@dataclass(frozen=True)
class AgentFile:
    """The defaults are those of a sub-agent that has no file."""

    name: str = ""
    description: str = ""
    prompt: str = ""
    path: Path | None = None
    tools: tuple[str, ...] = ("*",)
    disallowed: tuple[str, ...] = ()
    model: str = ""
    effort: str = ""
    max_rounds: int = 0
    not_followed: tuple[str, ...] = ()  # keys that mean something to Claude Code, and nothing here

    def may_use(self, tool: str) -> bool:
        if tool in _LEAD_TO_MCP_TOOLS and any(each.startswith("mcp__") for each in self.tools):
            return True

        def is_among(patterns: tuple[str, ...]) -> bool:
            # A server's name alone, `mcp__github`, stands for all its tools.
            return any(fnmatchcase(_plain(tool), each) or _plain(tool).startswith(f"{each}__") for each in patterns)

        return is_among(self.tools) and not is_among(self.disallowed)

    def endpoint(self, settings: Settings, parent: Endpoint) -> Endpoint:
        """A file that was written for Claude runs on the conversation's model, unless an alias says otherwise."""
        alias = settings.config.section("model_aliases").section(self.model)
        if alias.values:
            endpoint = read_endpoint(alias, settings.env, settings.providers, parent)
        elif not self.model or self.model.lower() in _CLAUDE_ALIASES:
            endpoint = parent
        elif self.model.startswith("claude-") and not parent.model.startswith("claude-"):
            endpoint = parent  # this server would not know the name
        else:
            endpoint = with_model(parent, self.model, settings.providers)
        return replace(endpoint, reasoning_effort=self.effort or endpoint.reasoning_effort)


def find_agents(settings: Settings, cwd: Path, *, personal: bool = True) -> tuple[dict[str, AgentFile], list[str]]:
    """The agents by name, the project's first, and a line for each file that cannot be used."""
    root = project_root(cwd)
    folders = {base / name: "project" for base in (cwd, root) for name in PROJECT_FOLDERS}
    folders[settings.home.path / "agents"] = "home"
    if personal:
        folders[settings.user_home / ".claude" / "agents"] = "claude"
    found: dict[tuple[Place, str], AgentFile] = {}
    problems = []
    for folder, source in folders.items():
        for path in sorted(folder.rglob("*.[mM][dD]")):
            try:
                if source == "project" and not path.resolve().is_relative_to(root.resolve()):
                    raise UserError(f"{path} is a link out of the project. Move it to {settings.home.path / 'agents'}.")
                if agent := _read(path):
                    place = (source, *path.relative_to(folder).parts[:-1], agent.name)
                    found.setdefault((place, agent.prompt), agent)
            except UserError as error:
                problems.append(str(error))
    names = distinct_names([place for place, _ in found])
    return {name: replace(agent, name=name) for name, agent in zip(names, found.values(), strict=True)}, problems


def listing(agents: Mapping[str, AgentFile]) -> str:
    """The list of agents that the model is shown, with descriptions as long as fit."""
    for length in (250, 120, 60):
        text = "\n".join(f"- {name}: {one_line(agent.description, length)}" for name, agent in agents.items())
        if len(text) <= LISTING_CHARACTERS:
            return text
    names = ", ".join(agents)
    return names if len(names) <= LISTING_CHARACTERS else f"{names[:LISTING_CHARACTERS].rpartition(', ')[0]} and more"


def agent_named(written: str, agents: Mapping[str, AgentFile]) -> AgentFile:
    """Published commands put a plugin's name in front, as in `plugin:reviewer`."""
    name = slug(written.rpartition(":")[2])
    if found := agents.get(written.strip().lower()) or agents.get(name):
        return found
    if not written.strip() or name == "general-purpose":
        return AgentFile()
    from difflib import get_close_matches

    near = namesakes(name, agents) or get_close_matches(name, agents, 5)
    advice = f"Did you mean {' or '.join(near)}?" if near else "Leave `agent` out for a plain sub-agent."
    raise ToolError(f"No agent is named {one_line(written)!r}. {advice}")


def _read(path: Path) -> AgentFile | None:
    """None for a README, or other notes that lie among the agents: they have no front matter."""
    header, prompt = split_front_matter(read_text(path), str(path))
    if header is None:
        return None
    if skills := header.items("skills"):
        prompt += f"\n\nFirst read these skills with skill_view: {', '.join(skills)}."
    if isinstance(header.get("tools"), dict):  # opencode's form, `write: false`
        switches = header.section("tools")
        tools, disallowed = ["*"], [name for name in switches if not switches.flag(name, default=True)]
    else:
        tools, disallowed = ["*"] if header.get("tools") is None else _names(header, "tools"), []
    effort = header.text("effort").lower()
    return AgentFile(
        name=slug(header.text("name") or path.stem),
        description=one_line(described(header, prompt).replace("\\n", " "), 1024),
        prompt=prompt,
        path=path,
        tools=_our_tools([*tools, "skill"] if skills else tools),
        disallowed=_our_tools([*disallowed, *_names(header, "disallowedTools")]),
        model=header.text("model"),
        effort=effort if effort in REASONING_EFFORTS else "",
        max_rounds=header.integer("maxTurns", 0),
        not_followed=tuple(key for key in _NOT_FOLLOWED if header.get(key)),
    )


def _names(header: Section, key: str) -> list[str]:
    """`Bash(git *)` counts as `Bash`: which commands run unasked is for the user's approvals to say."""
    return re.findall(r"[\w*.-]+", re.sub(r"\([^()]*\)", "", ",".join(header.items(key))))


def _our_tools(names: list[str]) -> tuple[str, ...]:
    return tuple(ours for name in map(_plain, names) for ours in _CLAUDE_TOOLS.get(name, (name,)))


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")
