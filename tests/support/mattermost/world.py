"""What the stand-in holds, and the rules for changing it."""

import json
import time

from tests.support.mattermost.hub import Hub, new_id
from tests.support.mattermost.notifications import EVERYBODY, mentioned

EMOJI = {"+1", "thumbsup", "-1", "thumbsdown", "white_check_mark", "x", "eyes", "tada", "+1_light_skin_tone"}


class Refusal(Exception):
    def __init__(self, status, error_id):
        self.status, self.error_id = status, error_id


def forbidden():
    return Refusal(403, "api.context.permissions.app_error")


class World:
    def __init__(self):
        self.hub = Hub(self)
        self.team_id = new_id()
        self.users, self.tokens, self.channels, self.posts, self.files, self.hooks = {}, {}, {}, {}, {}, {}
        self.reactions = []
        self.pending = {}  # pending_post_id: the post, and when it was made
        self.pinged_everybody = []  # the posts that did
        self.quiet = set()  # the ids of posts made with `silent`
        self.max_post_size = 16383
        self.max_file_size = 100 * 2**20
        self.edit_seconds = -1
        self._last_time = 0

    def clock(self):
        """It never repeats, since posts of one millisecond have no order. A test that wants ties replaces it."""
        self._last_time = max(int(time.time() * 1000), self._last_time + 1)
        return self._last_time

    def add_user(self, username, is_bot=False):
        """Returns the user's token."""
        now, token = self.clock(), new_id()
        user = {"id": new_id(), "username": username, "create_at": now, "update_at": now, "delete_at": 0}
        self.users[user["id"]] = self.tokens[token] = user | ({"is_bot": True} if is_bot else {})
        return token

    def user_for(self, token):
        user = self.tokens.get(token)
        return user if user and not user["delete_at"] else None

    def set_enabled(self, user_id, enabled):
        """Disabling revokes the user's sessions. Their sockets stay open, and never hear anything again."""
        user = self.users[user_id]
        user.update(delete_at=0 if enabled else self.clock(), update_at=max(self.clock(), user["update_at"] + 1))
        for connection in self.hub.of(user_id):
            connection.deaf = True

    def add_channel(self, kind, name, members):
        channel = {"id": new_id(), "type": kind, "name": name, "display_name": name, "last_post_at": 0, "delete_at": 0}
        team_id = self.team_id if kind in "OP" else ""
        self.channels[channel["id"]] = channel | {"team_id": team_id, "members": set(members), "rows": []}
        return self.channels[channel["id"]]

    def channel_for(self, user, channel_id):
        if user["id"] not in self.channels.get(channel_id, {}).get("members", ()):
            raise forbidden()
        return self.channels[channel_id]

    def post_for(self, user, post_id):
        if (post := self.posts.get(post_id)) is None or post["delete_at"]:
            raise Refusal(404, "app.post.get.app_error")
        self.channel_for(user, post["channel_id"])
        return post

    def create_post(self, user, body):
        channel = self.channel_for(user, body.get("channel_id"))
        key = body.get("pending_post_id") or ""
        if key in self.pending and self.clock() - self.pending[key]["create_at"] < 30_000:
            return self.pending[key]
        self._check(channel, body)
        # An id that cannot be attached is dropped without a word.
        files = [self.files[file_id]["info"] for file_id in body.get("file_ids") or () if file_id in self.files]
        files = [file for file in files if file["user_id"] == user["id"] and not file["post_id"]]
        now = self.clock()
        post = {
            **dict.fromkeys(("edit_at", "delete_at", "reply_count", "last_reply_at"), 0),
            **{name: body.get(name) or "" for name in ("root_id", "message", "type")},
            "id": new_id(),
            "create_at": now,
            "update_at": now,
            "user_id": user["id"],
            "channel_id": channel["id"],
            "original_id": "",
            "hashtags": "",
            "is_pinned": False,
            "participants": None,
            "pending_post_id": "",
            "props": (body.get("props") or {}) | ({"from_bot": "true"} if user.get("is_bot") else {}),
            "file_ids": [file["id"] for file in files] or None,
            "metadata": {"files": files} if files else {},
        }
        for file in files:
            file["post_id"] = post["id"]
        self.posts[post["id"]] = post
        channel["rows"].append(post)
        channel["last_post_at"] = max(now, channel["last_post_at"])
        if key:
            self.pending[key] = post
        self._announce(user, channel, post | {"pending_post_id": key})
        return post

    def _check(self, channel, body):
        if channel["delete_at"]:
            raise Refusal(400, "api.post.create_post.can_not_post_to_deleted.error")
        if root_id := body.get("root_id"):
            if (root := self.posts.get(root_id)) is None or root["delete_at"] or root["root_id"]:
                raise Refusal(400, "api.post.create_post.root_id.app_error")
            if root["channel_id"] != channel["id"]:
                raise Refusal(400, "api.post.create_post.channel_root_id.app_error")
        if len(json.dumps(body.get("file_ids") or [], separators=",:")) > 300:
            raise Refusal(400, "model.post.is_valid.file_ids.app_error")
        self._check_length(body)

    def _check_length(self, body):
        if len(body.get("message") or "") > self.max_post_size:
            raise Refusal(400, "model.post.is_valid.message_length.app_error")

    def _announce(self, user, channel, post):
        named = mentioned(post["message"])
        if named & EVERYBODY:
            self.pinged_everybody.append(post)

        def personal(user_id):
            called = channel["type"] in "DG" or named & {*EVERYBODY, f"@{self.users[user_id]['username']}"}
            return {"mentions": json.dumps([user_id])} if called and user_id != user["id"] else {}

        sender = post["props"].get("override_username") if post["props"].get("from_webhook") else None
        data = {
            "post": json.dumps(post),
            "channel_type": channel["type"],
            "channel_name": channel["name"],
            "team_id": channel["team_id"],
            "channel_display_name": f"@{user['username']}" if channel["type"] == "D" else channel["display_name"],
            "sender_name": "System" if post["type"].startswith("system_") else sender or f"@{user['username']}",
            "set_online": True,
        }
        self.hub.broadcast("posted", data, channel, personal=personal)

    def patch_post(self, user, post_id, body):
        post, now = self.post_for(user, post_id), self.clock()
        if post["user_id"] != user["id"]:
            raise forbidden()
        if self.edit_seconds >= 0 and now > post["create_at"] + self.edit_seconds * 1000:
            raise Refusal(400, "api.post.update_post.permissions_time_limit.app_error")
        self._check_length(body)
        channel = self.channels[post["channel_id"]]
        channel["rows"].append(post | {"id": new_id(), "original_id": post_id, "delete_at": now, "update_at": now})
        post.update({name: body[name] for name in ("message", "props") if name in body}, update_at=now, edit_at=now)
        self.hub.broadcast("post_edited", {"post": json.dumps(post)}, channel)
        return post

    def delete_post(self, user, post_id):
        post, now = self.post_for(user, post_id), self.clock()
        if post["user_id"] != user["id"]:
            raise forbidden()
        channel = self.channels[post["channel_id"]]
        self.hub.broadcast("post_deleted", {"post": json.dumps(post)}, channel)  # one event for a whole thread
        for row in channel["rows"]:
            if post_id in (row["id"], row["root_id"]):
                row.update(delete_at=now, update_at=now)

    def react(self, user, body):
        post = self.post_for(user, body.get("post_id"))
        if body.get("user_id") != user["id"]:
            raise forbidden()
        if (name := body.get("emoji_name", "").lower()) not in EMOJI:
            raise Refusal(404, "app.emoji.get_by_name.no_result")
        post["update_at"] = now = self.clock()
        self.reactions.append({"user_id": user["id"], "post_id": post["id"], "emoji_name": name, "create_at": now})
        data = {"reaction": json.dumps(self.reactions[-1])}
        self.hub.broadcast("reaction_added", data, self.channels[post["channel_id"]])
        return self.reactions[-1]

    def typing(self, user, body):
        data = {"user_id": user["id"], "parent_id": body.get("parent_id", "")}
        self.hub.broadcast("typing", data, self.channel_for(user, body.get("channel_id")), omit=user["id"])
