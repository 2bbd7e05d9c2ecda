"""The known providers as a newcomer meets them, and keeping or removing the key to each."""

import io
from dataclasses import dataclass
from pathlib import Path

from dotenv.parser import parse_stream

from agent.common.files import explain_os_errors, write_atomically
from agent.configuration import config_edit
from agent.configuration.endpoints import CHATGPT, KNOWN_PROVIDERS, Endpoint, plan_endpoint, same_server
from agent.errors import UsageError, UserError
from agent.settings import Settings


@dataclass(frozen=True)
class Provider:
    name: str
    title: str
    remark: str
    key_page: str = ""  # where its keys are made; empty if it has none

    @property
    def variable(self) -> str:
        return KNOWN_PROVIDERS[self.name][1]


# Claude and Gemini subscriptions are missing because their terms close them to other apps.
PROVIDERS = (
    Provider(CHATGPT, "Continue with ChatGPT", "use your Plus or Pro plan"),
    Provider("openrouter", "OpenRouter", "sign in once for most models", "https://openrouter.ai/keys"),
    Provider("anthropic", "Anthropic", "Claude, with an API key", "https://platform.claude.com/settings/keys"),
    Provider("openai", "OpenAI", "GPT, with an API key", "https://platform.openai.com/api-keys"),
    Provider("gemini", "Gemini", "with an API key from Google", "https://aistudio.google.com/apikey"),
    Provider("deepseek", "DeepSeek", "with an API key", "https://platform.deepseek.com/api_keys"),
    Provider("mistral", "Mistral", "with an API key", "https://console.mistral.ai/api-keys"),
    Provider("groq", "Groq", "open models, with an API key", "https://console.groq.com/keys"),
    Provider("xai", "xAI", "Grok, with an API key", "https://console.x.ai"),
    Provider("kimi", "Kimi", "with an API key from Moonshot", "https://platform.moonshot.ai"),
    Provider("nous", "Nous", "with an API key", "https://portal.nousresearch.com"),
)


def provider_named(name: str) -> Provider:
    for provider in PROVIDERS:
        if provider.name == name.strip().lower():
            return provider
    raise UsageError(f"There is no provider {name!r}. Use one of {', '.join(each.name for each in PROVIDERS)}.")


def endpoint_of(provider: Provider, settings: Settings) -> Endpoint:
    if provider.name == CHATGPT:
        return plan_endpoint(settings.home.chatgpt_tokens)
    return Endpoint(KNOWN_PROVIDERS[provider.name][0], provider=provider.name)


def checked_key(typed: str) -> str:
    """It may have been copied with its quotes, or as a whole `export NAME=…` line."""
    key = typed.strip().rpartition("_API_KEY=")[2].strip("'\"")
    if not key.isascii() or not key.isprintable() or " " in key:
        raise UserError("The key holds a space or a character that no key has. Copy it again.")
    return key


def require_room_for_key(settings: Settings, provider: Provider) -> None:
    """Refuses when a saved key would not be the one that goes to this provider."""
    if settings.environ.get(provider.variable):
        raise UserError(f"{provider.variable} is set in your environment, and is used. Unset it to save another key.")
    other = settings.env.text("OPENAI_BASE_URL")
    is_theirs = same_server(other, KNOWN_PROVIDERS[provider.name][0])
    if provider.name == "openai" and other and not is_theirs:
        raise UserError("OPENAI_BASE_URL is set, so OPENAI_API_KEY would be sent to that server. Unset it first.")
    if provider.name != "openai" and is_theirs and settings.env.text("OPENAI_API_KEY"):
        raise UserError(f"OPENAI_BASE_URL names {provider.title}, so OPENAI_API_KEY is used there. Unset both first.")


def save_key(settings: Settings, provider: Provider, key: str) -> None:
    """This blocks."""
    require_room_for_key(settings, provider)
    dotenv = settings.home.dotenv
    _write_private(dotenv, config_edit.with_variables(config_edit.text_of(dotenv), {provider.variable: key}))


def log_out(settings: Settings, provider: Provider) -> str:
    """This blocks. Returns what to tell the user."""
    if provider.name == CHATGPT:
        from agent.configuration.sign_in import chatgpt

        return chatgpt.sign_out(settings.home.chatgpt_tokens)
    dotenv = settings.home.dotenv
    for path in (dotenv, dotenv.with_name(f"{dotenv.name}.bak")):
        entries = list(parse_stream(io.StringIO(config_edit.text_of(path))))
        if any(entry.key == provider.variable for entry in entries):
            _write_private(path, "".join(each.original.string for each in entries if each.key != provider.variable))
    said = f"No key for {provider.title} was saved."
    if provider.variable in settings.dotenv:
        said = f"The key is removed from {dotenv}. It stays valid until you delete it at {provider.key_page}"
    still_set = f"\n{provider.variable} is still set in your environment."
    return said + still_set if settings.environ.get(provider.variable) else said


def _write_private(path: Path, text: str) -> None:
    """Write it for its owner alone. No backup is made, since an old key would live on there."""
    with explain_os_errors("write", path):
        if path.exists():
            path.chmod(0o600)
        write_atomically(path, text.encode())
