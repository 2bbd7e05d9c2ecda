"""Finding the one tool, image or thinking block that a provider refused, so that the rest can stay."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from agent.common import safe_json
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.llm.failure import Failure
from agent.llm.fitting import images_in, is_foreign, reply_key
from agent.messages import AssistantMessage, Image, Json, Prefix, UserMessage

Suspect = TypeVar("Suspect")
USUAL_IMAGE_SIDE = 8000  # pixels
MAX_GUESSES = 8  # suspects that are left out one at a time, when the error names none
_TOOL_LIMIT = r"(?:maximum (?:length|number of \w+ is|is|of)|at most|max(?:imum)? of|more than|limit (?:of|is)) (\d+)"
_BAD_SCHEMA = r"schema|function_declarations|\btools\W{1,3}\d|function\.(parameters|name)|invalid_function_parameters"
_STALE = (
    r"(invalid|corrupt).{0,30}signature|signature.{0,30}(invalid|not valid)|different conversation|cannot be modified"
    r"|encrypted.content.{0,120}(verified|decrypted)|invalid_encrypted_content"
)
_NO_VISION = (
    r"\bvision|multi.?modal|mmproj|(not|n't) (support|accept)\w* .?(image(?! (format|type))|images)|unknown variant"
    r"|(image(s|_url| input| content)?).? (is|are) (not|only) supported|support image input"
)


@dataclass(frozen=True)
class RefusedRequest:
    """One request that an endpoint refused."""

    request: Request  # as it was asked for
    fitted: Request  # as it was sent
    body: bytes
    dialect: Dialect
    trusted: Dialect  # the dialect before the first guess, to which a wrong guess goes back
    failure: Failure


def without_culprit(refused: RefusedRequest) -> list[Dialect]:
    """Dialects that mend or leave out what the error blames, likeliest first; none if it blames something else."""
    says, dialect = refused.failure.mentions, refused.dialect
    if not refused.failure.blames_request:
        return []
    if says(_STALE):
        replies = [each for each in refused.request.messages if isinstance(each, AssistantMessage) and each.replay]
        return [replace(dialect, stale_replies=dialect.stale_replies | set(map(reply_key, replies)))]
    if says(r"\btools\b|function declarations|\bfunctions\b") and not says(r"\btools\W{1,3}\d+\W+[a-z]+\.|image"):
        limit = refused.failure.number(_TOOL_LIMIT)
        if 0 < limit < len(refused.fitted.prefix.tools):
            return [replace(dialect, max_tools=limit)]
    if says(_BAD_SCHEMA) and refused.fitted.prefix.tools and not says(r"cache_control|messages\W{1,3}\d"):
        return _tools(refused)
    if says(r"image|\bvision|multi.?modal") and images_in(refused.fitted):
        return _images(refused)
    return []


def _tools(refused: RefusedRequest) -> list[Dialect]:
    dialect, tools = refused.dialect, refused.fitted.prefix.tools
    said = f"{refused.failure.message} {refused.failure.param}"
    places = re.findall(r"\b(?:tools|function_declarations)\W{1,3}(\d+)\b(?!\W+(?:tools|function_decl))", said)
    words = set(re.findall(r"(?:function|tool)(?: name)?:? [`'\"]?([\w-]+)", said) + re.findall(r"mcp_[\w-]+", said))
    named = {tool["name"] for n, tool in enumerate(tools) if str(n) in places} or words & {t["name"] for t in tools}
    if named:
        simpler = replace(dialect, plain_tools=dialect.plain_tools | named)
        without = replace(dialect, refused_tools=dialect.refused_tools | named)
        return [simpler, without] if len(named) < len(tools) else [simpler]  # a model with no tools cannot work

    # Tools whose schema holds a word that the error quotes are tried first.
    quoted = re.findall(r"[\w$-]{3,}", " ".join(re.findall(r"[`'\"]([^`'\"]+)[`'\"]", said)))
    foreign = [tool for tool in refused.request.prefix.tools if is_foreign(tool)]
    foreign.sort(key=lambda tool: -sum(word in str(tool) for word in quoted))
    names = [tool["name"] for tool in foreign]
    guesses = _guesses(names)
    known = refused.trusted.refused_tools
    simpler = replace(dialect, plain_tools=dialect.plain_tools | set(names), refused_tools=known)
    plain_tools = refused.trusted.plain_tools
    return [simpler, *(replace(dialect, plain_tools=plain_tools, refused_tools=known | each) for each in guesses)]


def _images(refused: RefusedRequest) -> list[Dialect]:
    dialect, failure, says = refused.dialect, refused.failure, refused.failure.mentions
    images = list(dict.fromkeys(images_in(refused.request)))
    if limit := failure.number(r"(?:at most|up to|maximum (?:allowed )?of|more than|limit of) (\d+) image"):
        return [replace(dialect, refused_images=dialect.refused_images | set(images[:-limit]))]
    if says(_NO_VISION):
        return [replace(dialect, images=False)]

    located = _images_at_stated_place(refused)
    # Where no image is over the usual limit, this changes nothing and is passed over.
    side = failure.number(r"\b(\d{3,5}|\d\d?,\d{3}) ?(?:pixels|px)") or dialect.image_side or USUAL_IMAGE_SIDE
    found = [replace(dialect, image_side=side)]
    if says("too (large|big)|exceed|larger than"):
        sent = [image for image in images if image not in dialect.refused_images]
        heaviest = max(located or sent, key=lambda image: (image not in dialect.heavy_images, len(image.base64)))
        found.append(replace(dialect, heavy_images=dialect.heavy_images | {heaviest}))
    if len(located) == 1:
        found.append(replace(dialect, refused_images=dialect.refused_images | set(located)))
    known = refused.trusted.refused_images
    return found + [replace(dialect, refused_images=known | guess) for guess in _guesses(images[::-1])]


def _guesses(suspects: list[Suspect]) -> list[set[Suspect]]:
    """What to try leaving out: the likeliest one by one, and then all, which `narrowed` cuts down."""
    return [*({each} for each in suspects[:MAX_GUESSES]), set(suspects)]


async def narrowed(
    refused: RefusedRequest, wide: Dialect, accepts: Callable[[Request, Dialect], Awaitable[bool]]
) -> Dialect:
    """If `wide` leaves out every foreign tool or every image, find by small requests which ones have to go."""
    trusted, request = refused.trusted, refused.request
    tools = [tool for tool in request.prefix.tools if is_foreign(tool) and tool["name"] not in trusted.refused_tools]
    images = [image for image in dict.fromkeys(images_in(request)) if image not in trusted.refused_images]
    whole = replace(wide, refused_tools=trusted.refused_tools, refused_images=trusted.refused_images)

    async def takes(some_tools: Sequence[Json] = (), some_images: Sequence[Image] = ()) -> bool:
        hello = UserMessage("Reply with one word.", tuple(some_images))
        return await accepts(Request(Prefix("", tuple(some_tools)), [hello]), whole)

    if len(tools) > 1 and wide.refused_tools >= {tool["name"] for tool in tools} and await takes():
        names = {tool["name"] for tool in await _bisect(tools, takes)}
        return replace(wide, refused_tools=trusted.refused_tools | names)
    if len(images) > 1 and wide.refused_images >= set(images) and await takes():
        bad = await _bisect(images, lambda some: takes(some_images=some))
        return replace(wide, refused_images=trusted.refused_images | set(bad))
    return wide


async def _bisect(suspects: list[Suspect], takes: Callable[[list[Suspect]], Awaitable[bool]]) -> list[Suspect]:
    if await takes(suspects):
        return []
    if not (half := len(suspects) // 2):
        return suspects
    return await _bisect(suspects[:half], takes) + await _bisect(suspects[half:], takes)


def _images_at_stated_place(refused: RefusedRequest) -> list[Image]:
    """Those in the part of the body that the error names, as in `messages.7.content.3.image`."""
    said = f"{refused.failure.message} {refused.failure.param}"
    if not (place := re.search(r"\b(?:messages|input)[.\[]\d[\w.\[\]]*", said)):
        return []
    part = safe_json.parsed(refused.body)
    for step in re.findall(r"\w+", place[0]):
        if isinstance(part, list) and step.isdecimal() and int(step) < len(part):
            part = part[int(step)]
        elif isinstance(part, dict) and step in part:
            part = part[step]
    text = str(part)
    return [image for image in images_in(refused.request) if image.base64 in text]
