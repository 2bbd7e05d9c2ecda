"""A conversation with no hooks loads none of the code that runs them."""

from agent.extension import Extension, Host
from agent.hooks.places import settings_files


class NoHooks(Extension):
    """Keeps the hooks' place among the extensions, should the user add one during the session."""


def hooks_if_configured(conversation: Host) -> Extension:
    if conversation.settings.config.get("hooks") or settings_files(conversation):
        from agent.hooks.extension import Hooks

        return Hooks(conversation)
    return NoHooks(conversation)
