"""One session's prompts. Turns wait for each other; a slash command such as `/btw` is answered at once."""

import asyncio
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp import RequestError, schema

from agent.commands import registry
from agent.commands.base import Say, Send
from agent.common.text import fenced, printable
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import TurnCancelled, TurnCompleted, TurnEnd, TurnFailed
from agent.handle.submit import FrontEnd, submit
from agent.messages import Image, Json, UserMessage
from agent.tools.images import decode_image
from hermes_tui.gateways.acp.relay import Relay

INTERNAL_ERROR = -32603
_STOP_REASONS: dict[str, schema.StopReason] = {"max_rounds": "max_turn_requests", "max_tokens": "max_tokens"}


class EditorSession:
    def __init__(self, conversation: Conversation, relay: Relay) -> None:
        self.conversation = conversation
        self.relay = relay
        self._prompts: set[asyncio.Task[schema.StopReason]] = set()
        self._stopped: set[asyncio.Task[schema.StopReason]] = set()
        self._turns = asyncio.Lock()
        self._first_prompt = True

    async def prompt(self, blocks: Sequence[object]) -> schema.StopReason:
        self.relay.follow()
        # In a task of its own, since cancelling this one would give the editor an error and no stop reason.
        self._prompts.add(task := asyncio.create_task(self._answer(blocks)))
        try:
            await asyncio.wait([task])
            await self.relay.flush()
            if not self.conversation.closed:
                again, self._first_prompt = self._first_prompt, False
                await self.relay.offer_commands(again=again)
            return "cancelled" if task in self._stopped else task.result()
        finally:
            self._stop(task)
            self._prompts.discard(task)
            self._stopped.discard(task)

    def cancel(self) -> None:
        for task in self._prompts:
            self._stop(task)

    async def close(self) -> None:
        self.cancel()
        if self._prompts:
            await asyncio.wait(self._prompts)
        await self.relay.flush()
        try:
            await self.conversation.close()
        finally:
            await self.relay.close()

    def _stop(self, task: asyncio.Task[schema.StopReason]) -> None:
        if task not in self._stopped:
            self._stopped.add(task)
            task.cancel()

    async def _answer(self, blocks: Sequence[object]) -> schema.StopReason:
        reason: schema.StopReason = "end_turn"

        async def deliver(send: Send) -> None:
            nonlocal reason
            async with self._turns:
                images, texts = await asyncio.to_thread(embedded, blocks)
                match await self._turn(send.message.with_more("\n\n".join(texts), images)):
                    case TurnCompleted() as end:
                        reason = _STOP_REASONS.get(end.reason, "end_turn")
                    case TurnFailed(error):
                        raise RequestError(INTERNAL_ERROR, printable(error))
                    case TurnCancelled():
                        reason = "cancelled"

        text = typed_text(blocks)
        try:
            result = await submit(self.conversation, text, FrontEnd(deliver=deliver))
        except UserError as error:
            if not registry.parse(text):
                raise
            result = Say(str(error))
        if isinstance(result, Say):
            self.relay.say(result.markdown)
        return reason

    async def _turn(self, message: UserMessage) -> TurnEnd:
        asking = asyncio.create_task(self.conversation.ask(message))
        try:
            return await asyncio.shield(asking)
        except asyncio.CancelledError:
            self.conversation.interrupt()
            await asyncio.gather(asking, return_exceptions=True)  # its last updates go out before the response
            raise


def typed_text(blocks: Sequence[object]) -> str:
    """The prompt as it stood in the editor's box, with each mention in its place."""
    text = ""
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                piece = block.text
            case schema.ResourceContentBlock() if path := _path(block.uri):
                piece = f'@"{path}"'
            case schema.ResourceContentBlock():
                piece = f"[{block.name}]({block.uri})"
            case schema.EmbeddedResourceContentBlock():
                piece = _name(block.resource.uri)
            case _:
                continue
        text += piece if not text or text[-1].isspace() or piece[:1].isspace() else f" {piece}"
    return text


def mcp_config(servers: Sequence[object] | None) -> Json:
    """The editor's servers, in the shape of `mcp_servers` in config.yaml."""
    config: Json = {}
    for server in servers or ():
        match server:
            case schema.McpServerStdio():
                env = {each.name: each.value for each in server.env}
                config[server.name] = {"command": server.command, "args": server.args, "env": env}
            case schema.HttpMcpServer() | schema.SseMcpServer():
                transport = {"transport": "sse"} if isinstance(server, schema.SseMcpServer) else {}
                headers = {each.name: each.value for each in server.headers}
                config[server.name] = {"url": server.url, "headers": headers, **transport}
    return config


def embedded(blocks: Sequence[object]) -> tuple[list[Image], list[str]]:
    """The images and texts that the editor sent whole. This blocks."""
    images, texts = [], []
    for block in blocks:
        match block:
            case schema.ImageContentBlock():
                images.append(decode_image(block.data))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                texts.append(f"{_name(resource.uri)}, as it is in the editor:\n{fenced(resource.text)}")
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as resource):
                try:
                    images.append(decode_image(resource.blob))
                except UserError as error:
                    raise UserError(f"{_name(resource.uri)} is neither text nor a usable image. {error}") from None
            case schema.AudioContentBlock():
                raise UserError("Audio is not supported. Send text or images.")
    return images, texts


def _path(uri: str) -> str:
    return unquote(urlsplit(uri).path) if uri.startswith(("file:///", "file://localhost/")) else ""


def _name(uri: str) -> str:
    """Editors put a selection's lines after `#`."""
    return _path(uri) + "".join(uri.partition("#")[1:]) if _path(uri) else uri
