"""What an editor sends, in the core's terms."""

from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp import schema

from agent.common.text import fenced
from agent.errors import UserError
from agent.messages import Image, Json
from agent.tools.images import decode_image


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
    """In the shape of `mcp_servers` in config.yaml."""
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
