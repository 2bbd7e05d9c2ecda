"""The ids of a chat's sessions. They are Hermes Agent's session keys, so an id says where it belongs."""

from typing import Literal, NamedTuple, cast, get_args

Kind = Literal["dm", "group", "channel"]
PREFIX = "agent:main:mattermost:"


class SessionKey(NamedTuple):
    kind: Kind
    channel: str
    tail: str = ""  # a thread's root; outside threads, the user; empty for the channel's own session

    @property
    def id(self) -> str:
        return PREFIX + ":".join(filter(None, self))


def parse_key(session_id: str) -> SessionKey | None:
    kind, *names = session_id.removeprefix(PREFIX).split(":")
    if session_id.startswith(PREFIX) and kind in get_args(Kind) and names and names[0]:
        return SessionKey(cast(Kind, kind), names[0], ":".join(names[1:]))
    return None


def scope_of_channel(channel: str) -> str:
    return f"mattermost:{channel}"


def scope_of(session_id: str) -> str:
    """What a session may search and remember: its own chat. Any other id gets "", the operator's own."""
    key = parse_key(session_id)
    return scope_of_channel(key.channel) if key else ""
