"""From a provider's error to the smallest change of dialect that may mend it.

A change lasts until the process ends. A side question makes one request only, so there it applies from the next one.
"""

import re
from dataclasses import replace

from agent.configuration.endpoints import REASONING_EFFORTS
from agent.llm.dialect import Dialect
from agent.llm.failure import Failure

SMALLEST_USEFUL_CAP = 256
_OPTIONAL_KEYS = ("stream_options", "prompt_cache_key", "session_id", "cache_control", "tool_choice", "output_config")
_EFFORT = r"reasoning[_.]effort|output_config\.effort|effort (level|parameter)|reasoning (effort|level)|thinking.level"
_OUTPUT_LIMIT = (
    r"> ([\d,]+), which is the maximum allowed number of output|supports at most ([\d,]+) completion"
    r"|max_\w*tokens\W.{0,60}?(?:less than or equal to|<=|range of \w+ is \[1,) `?(\d+)"
)


def corrections(dialect: Dialect, failure: Failure) -> list[Dialect]:
    """The changes that the error asks for, likeliest first. One that leaves the request as it was is of no use."""
    if (affordable := failure.number(r"can only afford ([\d,]+)")) >= SMALLEST_USEFUL_CAP:
        return [replace(dialect, affordable=affordable * 9 // 10)]  # with room for the next prompts to grow
    if not failure.blames_request:
        return []
    says = failure.mentions
    # A gateway may pass on the message without the parameter's name. No other setting takes these values.
    quotes_effort = dialect.effort in ("minimal", "xhigh", "max") and says(rf"[`'\"]{dialect.effort}[`'\"]")
    found = _efforts(dialect, failure) if quotes_effort or says(_EFFORT) else _reasoning(dialect, failure)
    found += [replace(dialect, refused=dialect.refused | {key}) for key in _OPTIONAL_KEYS if says(rf"\b{key}\b")]
    if failure.param.startswith("include") or says(r"[`'\"]include\b|(parameter|field|argument)\W+include\b"):
        found.insert(0, replace(dialect, refused=dialect.refused | {"include"}))
    if limit := failure.number(_OUTPUT_LIMIT):
        found.append(replace(dialect, output_limit=limit))
    if says("max_(completion_)?tokens") and says("unsupported|not supported|extra|unknown|unrecognized"):
        other = "max_tokens" if dialect.cap_key != "max_tokens" else "max_completion_tokens"
        found.append(replace(dialect, cap_key=other))
    if says("(unsupported|unknown) parameter\\W+max_output_tokens"):
        found.append(replace(dialect, refused=dialect.refused | {"max_output_tokens"}))
    if says(r"invalid_function_call|\b3280\b|tool.?call.?ids? (was|should|must)|tool_(use|calls\S*)\.id|\.call_id"):
        found.append(replace(dialect, short_ids=True))
    if says(r"alternat(e\b|ing)|(unexpected|expected last) role|message_order|successive|after (role )?.?tool"):
        found.append(replace(dialect, alternate=True))
    if says(r"\bcontent\b") and says(r"null|none|nil|string|required|missing"):
        found.append(replace(dialect, no_text=""))
    return found


def _efforts(dialect: Dialect, failure: Failure) -> list[Dialect]:
    says, effort = failure.mentions, dialect.effort
    is_chat = not (dialect.responses or dialect.anthropic)
    if is_chat and says(r"\btools\b"):  # OpenAI's newer models take tools here only with reasoning off
        efforts = ["none", ""]
    elif says("(unsupported|unknown|unrecognized) (parameter|request|field)|effort parameter|extra.(inputs|forbidden)"):
        efforts = [""]
    elif effort in ("minimal", "xhigh", "max") or (effort and says(rf"\b{effort}\b|value|one of")):
        efforts = [_nearest_effort(effort, failure), ""]
    else:
        efforts = ["none", ""] if is_chat else [""]
    return [replace(dialect, effort=each) for each in efforts]


def _nearest_effort(refused: str, failure: Failure) -> str:
    """The next lower effort that the error allows, or the lowest one. It never turns reasoning off."""
    listed = re.search(r"(?:one of|(?:supported|valid) (?:values|levels)|should be)(.*)", failure.message, re.I | re.S)
    allowed = re.findall(r"\w+", listed[1].split("got")[0]) if listed else ("low", "medium", "high", "xhigh")
    place = REASONING_EFFORTS.index(refused)
    lower = [each for each in REASONING_EFFORTS[1:place] if each in allowed]
    if lower or not (listed or refused in ("none", "minimal")):
        return lower[-1] if lower else ""
    return next((each for each in REASONING_EFFORTS[place + 1 :] if each in allowed), "")


def _reasoning(dialect: Dialect, failure: Failure) -> list[Dialect]:
    says = failure.mentions
    if says(r"\brs_\w+.{0,20}not found|items are not persisted"):
        return [replace(dialect, item_ids=False), replace(dialect, reasoning="never")]
    if says(r"reasoning.summar|thinking\S*\.display"):
        return [replace(dialect, summaries=False)]
    if says("thought.?signature"):
        return [replace(dialect, signatures=True), replace(dialect, reasoning="never")]
    if dialect.anthropic and says("thinking|reasoning") and not says("signature"):
        if says("passed back|missing"):
            return [replace(dialect, reasoning="always")]
        if dialect.effort == "none":
            return [replace(dialect, effort="low" if says("disabled") else "")]
        other = replace(dialect, thinking="adaptive" if dialect.thinking == "budget" else "budget")
        without = replace(dialect, thinking="budget", effort="")
        return [other, without] if says("adaptive|enabled|not support|extra") else []
    if says("reasoning|encrypted.content|extra_content|signature"):
        needed = says("missing|passed back|required") and not (dialect.responses or dialect.anthropic)
        return [replace(dialect, reasoning="always" if needed else "never")]
    return []


def losses(before: Dialect, after: Dialect) -> list[str]:
    """What the user should know of a correction."""
    told = []
    if before.effort != after.effort:
        if after.effort == "none":
            told.append("Reasoning is off: this model refuses it beside tools. Set api_mode: responses to have both.")
        elif after.effort:
            told.append(f"This model refuses the reasoning effort {before.effort}, so {after.effort} is used.")
        else:
            told.append(f"This model refuses the reasoning effort {before.effort}, so it is not sent.")
    if before.images and not after.images:
        told.append("The endpoint refused an image, so images are left out. Choose a vision model with /model.")
    elif count := len(after.refused_images - before.refused_images):
        told.append(f"The endpoint refused {count} of the images. The others are still sent.")
    if after.affordable and not before.affordable:
        told.append(
            f"The account's credit is low, so replies are capped at {after.affordable:,} tokens until you quit."
        )
    return told
