"""A post as the server sends it, reduced to what the bot needs."""

from dataclasses import dataclass

from agent.common.safe_json import mappings
from agent.common.text import well_formed
from agent.messages import Json

# Our own props: what kind of post this is, and the key that finds it again when a reply to `POST /posts` is lost.
KIND_PROP = "hermes_kind"
KEY_PROP = "hermes_key"
_TRUE = ("true", True)
_SPOKEN_TYPES = ("", "me", "slack_attachment")


@dataclass(frozen=True)
class Post:
    id: str
    channel_id: str
    user_id: str
    root_id: str
    create_at: int
    text: str
    file_ids: tuple[str, ...] = ()
    file_names: tuple[str, ...] = ()
    spoken: bool = True  # not a system message, a plugin's card or one that burns on reading
    deleted: bool = False
    automated: bool = False
    webhook: str | None = None  # its title, when a webhook made the post; `user_id` is then the webhook's owner
    kind: str = ""
    key: str = ""

    @classmethod
    def parse(cls, data: Json) -> "Post":
        props = data.get("props") or {}
        made_by = {name for name in ("bot", "webhook", "oauth_app", "plugin") if props.get(f"from_{name}") in _TRUE}
        parts = [data.get("message") or "", *_attachment_texts(props.get("attachments"))]
        files = (data.get("metadata") or {}).get("files") or ()
        return cls(
            id=data["id"],
            channel_id=data["channel_id"],
            user_id=data.get("user_id") or "",
            root_id=data.get("root_id") or "",
            create_at=int(data.get("create_at") or 0),
            text=well_formed("\n".join(filter(None, parts))),
            file_ids=tuple(data.get("file_ids") or ()),
            file_names=tuple(well_formed(file.get("name", "")) for file in files),
            spoken=(data.get("type") or "") in _SPOKEN_TYPES and not data.get("original_id"),
            deleted=bool(data.get("delete_at")),
            automated=bool(made_by),
            webhook=well_formed(str(props.get("webhook_display_name") or "")) if "webhook" in made_by else None,
            kind=str(props.get(KIND_PROP) or ""),
            key=str(props.get(KEY_PROP) or ""),
        )

    @property
    def sender_id(self) -> str:
        return self.user_id if self.webhook is None else f"webhook:{self.user_id}"

    @property
    def gist(self) -> str:
        """The text, and a word about any files."""
        files = ", ".join(self.file_names) or ("a file" if self.file_ids else "")
        return f"{self.text} (attached: {files})".strip() if files else self.text


def _attachment_texts(attachments: object) -> list[str]:
    """Integrations put their words in Slack-style attachments. Any client can set these, to any shape."""
    texts = []
    for attachment in mappings(attachments):
        texts += [attachment.get(name) for name in ("pretext", "title", "text")]
        texts += [f"{field.get('title')}: {field.get('value')}" for field in mappings(attachment.get("fields"))]
    return [text for text in texts if isinstance(text, str)]


def posts_in(listing: Json) -> list[Post]:
    """A post list, oldest first. Its map also holds posts of the same threads that were not asked for."""
    posts = listing.get("posts") or {}
    listed = [Post.parse(posts[post_id]) for post_id in reversed(listing.get("order") or ())]
    return sorted(listed, key=lambda post: post.create_at)
