"""What one confined command may do with each part of the file system. This blocks."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from agent.sandbox.choice import read_sandbox_settings, user_home
from agent.sandbox.logins import credential_stores
from agent.sandbox.protected import PROJECT_SETTINGS, other_work_trees, outside_git_folder, protected_paths, real
from agent.settings import Settings

Access = Literal["write", "read", "hidden"]
TMP = real(Path("/tmp"))
OUR_PREFIX = "hermes-tui-"  # of our folders in /tmp, which hold the sockets of live sessions
_NAME_IN_TMP = re.compile(r"(?<![\w.-])(?:/private)?/tmp/([^/\s'\"`:;,|&<>()]+)")


@dataclass
class Layout:
    """Everything can be read and nothing written, but for `places`. The deepest place above a path decides."""

    project: Path
    home: Path  # the user's
    places: dict[Path, Access] = field(default_factory=dict)
    secrets: list[Path] = field(default_factory=list)  # the hidden places that hold credentials
    protected: list[Path] = field(default_factory=list)  # in writable places, yet not to be written; some do not exist
    watched: list[Path] = field(default_factory=list)  # the same, but too many to guard at each command's start

    def access(self, path: Path) -> Access:
        return next((self.places[place] for place in lineage(path) if place in self.places), "read")

    def add(self, paths: Iterable[Path], access: Access) -> None:
        self.places |= {real(path): access for path in paths if os.path.exists(path)}

    def first_secret_in(self, text: str) -> Path | None:
        """A path in the text that is hidden because it may hold credentials."""
        named = (name for path in self.secrets for name in re.findall(rf"{re.escape(str(path))}[\w./-]*", text))
        return next((path for path in map(Path, named) if self.access(real(path)) == "hidden"), None)

    def in_order(self) -> list[tuple[Path, Access]]:
        return sorted(self.places.items(), key=lambda place: len(place[0].parts))


@lru_cache(maxsize=1024)  # every command waits for hundreds of these
def lineage(path: Path) -> tuple[Path, ...]:
    """The path, then the folders above it."""
    return (path, *path.parents)


def secret_places(settings: Settings, project: Path) -> list[Path]:
    home = settings.home
    return [
        *credential_stores(user_home(settings), settings.environ),
        *(home.path, home.config, home.dotenv),  # the last two may be links that lead out of it
        *configured_paths(read_sandbox_settings(settings).hidden, settings, project),
    ]


def configured_paths(entries: Sequence[str], settings: Settings, project: Path) -> list[Path]:
    """An entry may start with `~`, be relative to the project, and hold `*`."""
    import glob

    patterns = [re.sub(r"^~(?=/|$)", lambda _: glob.escape(str(user_home(settings))), entry) for entry in entries]
    return [project / name for each in patterns for name in glob.glob(each, root_dir=project, include_hidden=True)]


def lay_out(settings: Settings, project: Path, cwd: Path, *, hidden: Sequence[Path], read_only: bool) -> Layout:
    """`hidden` adds to the places that are always hidden."""
    layout, environ = Layout(project, user_home(settings)), settings.environ
    layout.secrets = [path for path in (*secret_places(settings, project), *hidden) if os.access(path, os.F_OK)]
    # Services keep their sockets in these.
    runtime = Path(environ.get("XDG_RUNTIME_DIR") or "/run")
    layout.add([Path("/run"), runtime, TMP, TMP / f"{OUR_PREFIX}{os.getuid()}", *layout.secrets], "hidden")
    # NixOS and some managers of Node's versions keep programs there, behind links that must keep their names.
    programs = [Path(entry) for entry in environ.get("PATH", "").split(os.pathsep) if entry.startswith("/run/")]
    layout.places |= {path: "read" for path in programs if path.is_dir()}
    layout.add([settings.home.skills], "read")
    layout.add(filter(None, (project, outside_git_folder(project))), "read" if read_only else "write")
    if not read_only:
        layout.add(configured_paths(read_sandbox_settings(settings).writable, settings, project), "write")
        named = protected_paths(project, environ) + [cwd / name for name in PROJECT_SETTINGS if name != ".mcp.json"]
        for paths, kept in ((named, layout.protected), (other_work_trees(project), layout.watched)):
            both = dict.fromkeys((*paths, *map(real, paths)))  # a link, and what it leads to
            kept += [path for path in both if layout.access(path) == "write"]
    return layout


def named_in_tmp(texts: Iterable[str]) -> set[Path]:
    """The entries of the real /tmp that these mention. A command sees no others."""
    names = {name for text in texts for name in _NAME_IN_TMP.findall(text)} - {".", ".."}
    paths = (TMP / name for name in names if not name.startswith((OUR_PREFIX, "krb5cc")))
    return {path for path in paths if (os.path.isdir(path) or os.path.isfile(path)) and not os.path.islink(path)}
