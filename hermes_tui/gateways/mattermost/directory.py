"""Looking up people and thread roots. Answers are cached; failures are not, and what the event said stands in."""

import logging
from typing import NamedTuple, TypeVar

from hermes_tui.gateways.mattermost.client import Client
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.transport import ApiError

MAX_CACHED = 10_000
Value = TypeVar("Value")
log = logging.getLogger(__name__)


class Person(NamedTuple):
    name: str = ""
    is_bot: bool = False


class Directory:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._people: dict[str, Person] = {}
        self._names_heard: dict[str, str] = {}
        self._roots: dict[str, str] = {}

    def forget_people(self) -> None:
        """Somebody may have a new name."""
        self._people.clear()

    def note_name(self, post: Post, sender_name: object) -> None:
        """An event names its post's sender, unless a webhook or the system speaks under that user's id."""
        if post.spoken and post.webhook is None and isinstance(sender_name, str) and sender_name.strip("@"):
            _keep(self._names_heard, post.user_id, sender_name.removeprefix("@"))

    async def person(self, user_id: str) -> Person | None:
        """None when the server cannot say just now. One whom it will not show to the bot has no name."""
        if user_id not in self._people:
            try:
                user = await self._client.user(user_id, attempts=2)
            except ApiError as error:
                log.warning("Cannot look up the user %s: %s.", user_id, error)
                if error.passing or error.status == 401:
                    return None
                user = {}
            _keep(self._people, user_id, Person(user.get("username") or "", bool(user.get("is_bot"))))
        return self._people[user_id]

    def name_of(self, user_id: str) -> str:
        """The best name known so far."""
        return self._people.get(user_id, Person()).name or self._names_heard.get(user_id, user_id)

    async def speaker(self, post: Post) -> str:
        """The name to put on a post. A webhook picks its own, so it gets one that no account can have."""
        if post.webhook is not None:
            return f"webhook:{post.webhook or 'untitled'}"
        await self.person(post.user_id)
        return self.name_of(post.user_id)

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
    if len(cache) >= MAX_CACHED and key not in cache:
        del cache[next(iter(cache))]
    cache[key] = value
