"""Asking a chat for approval, and taking the answer from a reaction or a command. Neither needs an inbound port."""

import asyncio
import logging

from agent.common.text import clipped, fenced, one_line, revealed
from agent.events import ApprovalAnswered, ApprovalRequested, Choice, Remarks
from agent.messages import Json
from agent.session.approvals import Approvals
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.poster import Poster
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.transport import ApiError

MAX_DIFF_CHARACTERS = 8000
_HOW_LONG = {"once": "once", "session": "for this session", "always": "for this project"}
_EMOJI: dict[str, Choice] = {
    **dict.fromkeys(("+1", "thumbsup", "white_check_mark"), "once"),
    **dict.fromkeys(("-1", "thumbsdown", "x"), "deny"),
}
log = logging.getLogger(__name__)


class ChatApprovals:
    """A yes holds for one action, or for the session. Rules that are saved are the operator's to make."""

    def __init__(self, bot: Context, outlet: Poster, approvals: Approvals) -> None:
        self.post: Post | None = None  # the request that is open
        self._bot = bot
        self._poster = outlet
        self._approvals = approvals
        self._request_id = ""
        self._answered_by = ""
        self._posting = asyncio.Lock()

    def is_asking_in(self, post_id: str) -> bool:
        return self.post is not None and self.post.id == post_id

    async def ask(self, request: ApprovalRequested) -> None:
        if request != self._approvals.pending:
            return  # it ran out while earlier posts were on their way
        parts = [*_wording(request), f"With no answer in {self._bot.options.approval_timeout:g} s it is denied."]
        async with self._posting:
            self._request_id, self._answered_by = request.request_id, ""
            self.post = await self._poster.say("\n\n".join(parts), "approval")
        if self.post is None:
            self._approvals.answer(request.request_id, "deny")
            return
        try:
            for emoji in ("+1", "-1"):  # so that one click answers
                await self._bot.client.react(self._bot.user_id, self.post.id, emoji)
        except ApiError as error:
            log.debug("Cannot offer reactions: %s.", error)
        await self.read_reactions()

    async def closed(self, answer: ApprovalAnswered) -> None:
        if self.post and answer.request_id == self._request_id:
            self.post, verdict = None, "Denied" if answer.choice == "deny" else "Approved"
            verdict += f" {_HOW_LONG[answer.choice]}" if answer.choice in ("session", "always") else ""
            name = self._answered_by or "the operator" * answer.by_user
            by = f" by {name}" if name else ": nobody answered"
            await self._poster.say(f"_{verdict}{by}._", "note")

    async def answer_by_command(self, command: Post, sender: str, choice: Choice, reason: str = "") -> bool:
        """A command that was typed before the request, and arrives late, was meant for another."""
        async with self._posting:
            is_in_time = self.post is not None and self.post.create_at <= command.create_at
            return is_in_time and self._answer(choice, sender, reason)

    async def read_reactions(self) -> None:
        """Fetch the reactions that came with no event, or before we knew the post's id."""
        try:
            for reaction in await self._bot.client.reactions(self.post.id) if self.post else ():
                await self.answer_by_reaction(reaction)
        except ApiError as error:
            log.warning("Cannot list reactions: %s.", error)

    async def answer_by_reaction(self, reaction: Json) -> None:
        user_id, (emoji, *_) = reaction["user_id"], reaction["emoji_name"].split("_skin_tone")
        choice = _EMOJI.get(emoji.removesuffix("_light").removesuffix("_dark").removesuffix("_medium"))
        if choice and user_id != self._bot.user_id and self._bot.settings.allows_user(user_id):
            person = await self._bot.directory.person(user_id)
            if person and not person.is_bot and self.is_asking_in(reaction["post_id"]):
                self._answer(choice, self._bot.directory.name_of(user_id))

    def _answer(self, choice: Choice, name: str, reason: str = "") -> bool:
        if choice == "session" and not (self._approvals.pending and self._approvals.pending.rules):
            choice = "once"  # nothing can be remembered, and the verdict must not say otherwise
        if taken := self._approvals.answer(self._request_id, choice, Remarks(reason)):
            self._answered_by = name
        return taken


def _wording(request: ApprovalRequested) -> list[str]:
    if request.build_modes:
        return [
            "**Build the plan above?** Each change will still be asked about.",
            "React with :+1: or reply `!approve` to build it; :-1: or `!deny WHAT TO CHANGE` goes on planning.",
        ]
    parts = [f"**Approval needed** for `{one_line(request.tool)}`", fenced(revealed(request.command))]
    parts += [fenced(clipped(revealed(request.diff), MAX_DIFF_CHARACTERS), "diff")] if request.diff else []
    parts += [
        ":warning: **Destructive.** " * bool(request.warning or request.destructive)
        + f"`{one_line(request.explanation, 600).replace('`', '')}`",
        f"React with :+1: or reply `!approve` to allow it {_HOW_LONG[request.plain_yes]}; "
        ":-1: or `!deny REASON` refuses.",
    ]
    if request.rules:
        parts += [
            "`!approve session` allows this from now on, in this session:",
            fenced(revealed("\n".join(request.rules))),
        ]
    return parts
