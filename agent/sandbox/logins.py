"""Where credentials lie, and how to keep the user's package mirrors without their logins. This blocks."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

# Below the user's home.
_STORES = """
    .ssh .gnupg .netrc .git-credentials .password-store .local/share/keyrings .pki .Xauthority .pgpass .my.cnf
    .aws .azure .oci .kube .docker .vault-token .terraform.d/credentials.tfrc.json .s3cfg .boto .fly .wrangler
    .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/uv/credentials
    .m2/settings-security.xml .gradle/gradle.properties .composer/auth.json .nuget/NuGet/NuGet.Config
    .cache/huggingface/token .cache/huggingface/stored_tokens
    .mozilla .thunderbird snap/firefox snap/chromium .var/app
    .hermes .hermes-tui .claude.json .claude/.credentials.json .codex/auth.json .local/share/opencode/auth.json
    .bash_history .zsh_history .python_history .psql_history .local/share/fish/fish_history
    Library/Keychains Library/Cookies Library/Safari
""".split()  # noqa: SIM905
# Below the folders where programs keep their settings.
_SETTINGS_STORES = """
    gh glab-cli hub github-copilot git/credentials gcloud doctl hcloud heroku netlify rclone op sops helm
    containers/auth.json pypoetry/auth.toml composer/auth.json
    google-chrome Google/Chrome chromium Chromium BraveSoftware microsoft-edge vivaldi opera mozilla Firefox
""".split()  # noqa: SIM905
# Each names a store that the user has moved.
_STORE_VARIABLES = (
    "HERMES_TUI_HOME",
    *("GH_CONFIG_DIR", "DOCKER_CONFIG", "KUBECONFIG", "GNUPGHOME", "NETRC", "PGPASSFILE", "XAUTHORITY"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"),
)
# Files that can hold both a mirror and its login, each with the variable that names another in its place.
_MIRROR_FILES = {
    ".npmrc": "NPM_CONFIG_USERCONFIG",
    ".pip/pip.conf": "PIP_CONFIG_FILE",
    ".config/pip/pip.conf": "PIP_CONFIG_FILE",
    ".config/uv/uv.toml": "UV_CONFIG_FILE",
    ".config/go/env": "GOENV",
    ".yarnrc.yml": "",
    ".cargo/config.toml": "",
    ".m2/settings.xml": "",
}
_MIRROR_VARIABLE = re.compile(r"(?i)(pip|uv)_\w*(index|find_links)\w*|\w*(npm|yarn)\w*_registry\w*|goproxy")
_SECRET_VARIABLE = re.compile(
    r"(?i)(^|_)(\w*token|secret|password|passwd|pass|pat|auth|credentials?|(api|access|secret|private)_?key(_id)?)$"
    r"|^(pgpassword|ssh_auth_sock|gpg_agent_info|dbus_session_bus_address|tmux|xdg_runtime_dir)$"
)
_LOGIN_LINE = re.compile(r"(?im)^.*(_auth|password|npmAuth|\btoken\s*=).*$")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")
_MIRROR_LINE = re.compile(r"(?im)^(?![ \t]*[#;])(?:.*(?:registry|index|url|links|goproxy).*|[ \t]+https?://.*)$")


def credential_stores(home: Path, environ: Mapping[str, str]) -> list[Path]:
    folders = {home / ".config", home / "Library/Application Support", Path(environ.get("XDG_CONFIG_HOME") or home)}
    return [
        *_below(home, *_STORES),
        *(path for folder in folders - {home} if folder.is_dir() for path in _below(folder, *_SETTINGS_STORES)),
        *(Path(path) for name in _STORE_VARIABLES for path in environ.get(name, "").split(":") if path[:1] == "/"),
        *(path for path in _below(Path("/etc"), "shadow", "shadow-", "ssl/private") if os.access(path, os.R_OK)),
        *(_below(Path("/etc"), "ssh") if os.getuid() == 0 else ()),  # only root can read its keys
    ]


@cache  # every command waits for these
def _below(folder: Path, *names: str) -> tuple[Path, ...]:
    return tuple(folder / name for name in names)


def without_logins(environment: Mapping[str, str], wanted: Collection[str]) -> dict[str, str]:
    """`wanted` names the variables that the user passes on purpose."""
    return {
        name: _LOGIN_IN_URL.sub("", value) if _MIRROR_VARIABLE.fullmatch(name) and name not in wanted else value
        for name, value in environment.items()
        if name in wanted or not _SECRET_VARIABLE.search(name)
    }


class Mirrors:
    """What the user's own settings say about package mirrors. A project's settings count for nothing here."""

    def __init__(self, home: Path, environ: Mapping[str, str], copies: Path) -> None:
        self.hidden: list[Path] = []  # the files that hold a login
        self.variables: dict[str, str] = {}  # these name the copies without it
        texts = [value for name, value in environ.items() if _MIRROR_VARIABLE.fullmatch(name)]
        named = [(environ.get(name) or environ.get(name.lower()), name) for name in _MIRROR_FILES.values()]
        files = {home / name: variable for name, variable in _MIRROR_FILES.items()}
        files |= {Path(path): variable for path, variable in named if path} | {Path("/etc/pip.conf"): ""}
        for path, variable in files.items():
            try:
                text = path.read_text("utf-8-sig", errors="replace")
            except OSError:
                continue  # then no command can read it either
            texts += _MIRROR_LINE.findall(clean := _LOGIN_IN_URL.sub("", _LOGIN_LINE.sub("", text)))
            if clean != text:
                self.hidden.append(path)
            if clean != text and variable:
                (copies / path.name).write_text(clean)
                self.variables |= dict.fromkeys((variable, variable.lower()), str(copies / path.name))
        self.hosts = list(_hosts("\n".join(texts)))


def _hosts(text: str) -> Iterator[str]:
    for url in re.findall(r"https?://[^\s,|\"'<]+", text):
        try:
            parts = urlsplit(url)
            yield f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
        except ValueError:
            continue  # the package manager will name the fault
