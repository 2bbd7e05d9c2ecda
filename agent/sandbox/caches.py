"""Tool caches that a confined command can write without spoiling the user's own. This blocks.

Where the mechanism can, the real cache lies under a layer that takes the writes, so nothing is fetched twice.
Elsewhere a variable sends the tool to a cache of the project's own.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from agent.sandbox.protected import real

PNPM_STORE = "pnpm_config_store_dir"
# Each tool's variable, and where its cache lies without one.
_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "UV_CACHE_DIR": ".cache/uv",
    "PIP_CACHE_DIR": ".cache/pip",
    "POETRY_CACHE_DIR": ".cache/pypoetry",
    "HATCH_DATA_DIR": ".local/share/hatch",
    "VIRTUALENV_OVERRIDE_APP_DATA": ".local/share/virtualenv",
    "npm_config_cache": ".npm",
    PNPM_STORE: ".local/share/pnpm/store",
    "YARN_GLOBAL_FOLDER": ".yarn/berry",
    "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
    "GOCACHE": ".cache/go-build",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
}


class Caches:
    def __init__(self, folder: Path, home: Path, environ: Mapping[str, str], project: Path) -> None:
        self.folder = folder
        self.own = folder / "own"
        self._project = project
        chosen = {name: environ.get(name) or environ.get(name.upper()) for name in _CACHES}
        self._real = {name: real(project / (chosen[name] or home / usual)) for name, usual in _CACHES.items()}

    def to_cover(self) -> list[Path]:
        """The real caches that a layer can lie over. None holds another, the project or the layer itself."""
        caches = {path for path in self._real.values() if path.is_dir() and not path.is_relative_to(self._project)}
        apart = {path for path in caches if not {path} & {*self._project.parents, *self.folder.parents}}
        return sorted(path for path in apart if not apart.intersection(path.parents))

    def variables(self, covered: Collection[Path]) -> dict[str, str]:
        """For the caches that are not `covered`."""
        usable = {*covered, self._project}
        moved = [name for name, path in self._real.items() if not usable.intersection((path, *path.parents))]
        self.own.mkdir(parents=True, exist_ok=True)
        cargo_settings = self._real["CARGO_HOME"] / "config.toml"  # they name the user's mirror
        if "CARGO_HOME" in moved and cargo_settings.exists() and not (self.own / "cargo_home").is_symlink():
            (self.own / "cargo_home").mkdir(exist_ok=True)
            if not (link := self.own / "cargo_home/config.toml").is_symlink() and not link.exists():
                link.symlink_to(cargo_settings)
        # A hard link from a cache into the project cannot cross mounts. uv would warn at each try, and pnpm, unless it
        # is told of its store, would start one in the project.
        always = {"UV_LINK_MODE": "copy", PNPM_STORE: str(self._real[PNPM_STORE])}
        return always | {name: str(self.own / name.lower()) for name in moved}
