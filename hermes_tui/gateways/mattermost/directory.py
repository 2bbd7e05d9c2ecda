"""Looking up people and thread roots. Answers are cached; failures are not, and each has a fallback."""

import logging
from typing import NamedTuple, TypeVar

from hermes_tui.gateways.mattermost.client import Client
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.transport import ApiError

MAX_CACHED = 10_000
Value = TypeVar("Value")
log = logging.getLogger(__name__)


class Person(NamedTuple):
    name: str
    is_bot: bool


class Directory:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._people: dict[str, Person] = {}
        self._roots: dict[str, str] = {}

    def forget_people(self) -> None:
        """Somebody may have a new name."""
        self._people.clear()

    async def person(self, user_id: str) -> Person | None:
        if user_id not in self._people:
            try:
                user = await self._client.user(user_id, attempts=2)
            except ApiError as error:
                log.warning("Cannot look up the user %s: %s.", user_id, error)
                return None
            _keep(self._people, user_id, Person(user["username"], bool(user.get("is_bot"))))
        return self._people[user_id]

    async def speaker(self, post: Post) -> str:
        """The name to put on a post. A webhook picks its own, so it gets one that no account can have."""
        if post.webhook is not None:
            return f"webhook:{post.webhook or 'untitled'}"
        person = await self.person(post.user_id)
        return person.name if person else post.user_id

    async def root_of(self, post: Post) -> str:
        """Empty at top level. The server refuses a reply as a root, so this checks what the post names."""
        if post.root_id and post.root_id not in self._roots:
            try:
                parent = await self._client.post(post.root_id)
            except ApiError as error:
                log.warning("Cannot look up the root %s: %s.", post.root_id, error)
                return post.root_id
            _keep(self._roots, post.root_id, parent.root_id or parent.id)
        return self._roots.get(post.root_id, "")


def _keep(cache: dict[str, Value], key: str, value: Value) -> None:
    if len(cache) >= MAX_CACHED:
        del cache[next(iter(cache))]
    cache[key] = value
