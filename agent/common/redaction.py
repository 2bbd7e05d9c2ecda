"""Finds secrets in text, so that they reach no template, memory or skill.

Every pattern starts at a boundary and is possessive or bounded, which keeps the time linear.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

MASK = "[REDACTED]"
MIN_KNOWN_LENGTH = 6  # a shorter value turns up in ordinary text by chance

# A word starts after a separator, or after a `\n` or `\t` that JSON spelled out.
_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))"
_VENDOR_KEYS = (
    r"sk-(?=[\w-]{0,80}[A-Z0-9])[\w-]{16,}+",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"sk-[a-z]{20,}+",
    r"[sr]k_(?:live|test)_\w{10,}+",  # Stripe
    r"gh[pousr]_\w{20,}+",
    r"github_pat_\w{20,}+",
    r"glpat-[\w-]{16,}+",
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}+",  # Slack
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
    r"AIza[\w-]{30,}+",  # Google
    r"ya29\.[\w-]{20,}+",
    r"(?:hf_|gsk_|npm_|xai-|pplx-|whsec_|dop_v1_|m0-)[A-Za-z0-9]{24,}+",
    r"pypi-AgE[\w-]{20,}+",
    r"SG\.[\w-]{16,64}+\.[\w-]{16,}+",  # SendGrid
)
_SHAPES = (
    ("private key", r"(?s)(-----BEGIN [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,8}-----.*?(?:-----END [A-Z ]{0,48}-----|\Z))"),
    ("API key", rf"{_START}({'|'.join(_VENDOR_KEYS)})"),
    ("token", rf"{_START}(eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]*+)"),
    ("token", r"(?i)authorization[\\\"']{0,2}[:=] ?[\\\"']{0,2}(?:bearer|basic|token|bot) ([\w.~+/=-]{6,}+)"),
    ("token", r"(?i)bearer (?=[\w.~+/=-]{0,40}\d)([\w.~+/=-]{16,}+)"),
    ("token", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)"),
    ("password in a URL", r"://[^\s/:@\"]{0,128}+:([^\s/\"]{1,256})@"),
    ("password", r"\bcurl [^\n]{0,200}?(?<= )(?:-u|--user)[ =]?[\"']?[\w.@-]{1,128}+:([^\s\"'\\]++)"),
    ("password", r"\b(?:mysql\w{0,8} [^\n]{0,200}?(?<= )-p|sshpass -p ?)[\"']?([^\s\"'\\]++)"),
    ("password", r"(?i) --(?:password|passphrase|token|secret|api-key) [\"']?(?!-)([^\s\"'\\]{6,}+)"),
    # In a sentence, as memory has it: "the staging password is hunter2". The value mixes letters and digits.
    (
        "password or key",
        r"(?i)\b(?:pass(?:word|phrase|code)|secret|token|(?:api|access) key)"
        r"(?: (?:for|of|to|on)(?: [\w.@'-]{1,40}+){1,4}?)?"
        r" is:? [\"'`]?(?=[^\s\d]{0,64}+\d)(?=[^\sa-z]{0,64}+[a-z])"
        r"(?!1password|base\d|sha-?\d|\d{1,4}-[a-z]|\w{1,64}_(?:key|token)\b)"
        r"(?![^\s/]{0,256}+/)([^\s\"'`\\]{5,256}[^\s\"'`\\.,;)])",
    ),
)
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_.-](?:pass|pwd)|secret|token|credentials?|_authtoken"
    r"|(?:api|access|private|secret|auth|signing|encryption|license|master|account)[_.-]?key|(?-i:_KEY)(?:_BASE)?)"
)
_ASSIGNMENT = (
    rf"(?i){_SECRET_NAME}(?:\\?[\"'])?(?P<sign>[ \t]{{0,8}}(?::=|=>|[:=])[ \t]{{0,8}})"
    r"(?:\\?\"(?P<double>(?:[^\"\\\n]|\\[^\"n]){1,4096}+)\\?\"|'(?P<single>[^'\n]{1,4096}+)'"
    r"|(?P<bare>[^\s\"'\\&,;`=][^\s\"'\\&,;`]*+))"
)
# What stands in for a secret: a variable, a placeholder, or our own mask.
_STAND_IN = r"(?i)\$[{(]?[a-z_]\w*[})]?$|\$[{(]|[{<%]|\[REDACTED|(?:\*+|x+|\.+|…|none|null|true|false)$|your[_ -]"
_CODE = r"[A-Za-z_][\w.]*+[(\[]|[A-Za-z_.]++[):]*$|[(\[~/]|\d{1,5}\W*$"
_PLAIN_SETTING = r"(?i)(?:MODEL|URL|HOST|PATH|DIR|HOME|FILE|VERSION|CHANNELS?|USERS)$"


def redact(text: str, known: Iterable[str] = ()) -> tuple[str, int]:
    """The text with each secret masked, and how many there were. `known` adds exact values to look for."""
    pieces, done = [], 0
    for start, end, _ in sorted(_secrets(text, known)):
        if start >= done:
            pieces.append(text[done:start])
        done = max(done, end)
    return MASK.join([*pieces, text[done:]]), len(pieces)


def find_secret(text: str, known: Iterable[str] = ()) -> str | None:
    """The kind of a secret in the text, such as "API key"."""
    return next((kind for _, _, kind in _secrets(text, known)), None)


def is_secret_name(name: str) -> bool:
    return re.search(rf"(?i){_SECRET_NAME}$", name) is not None


def is_stand_in(value: str) -> bool:
    return re.match(_STAND_IN, value) is not None


def known_secrets(environ: Mapping[str, str], *dotenvs: Mapping[str, str]) -> set[str]:
    """Values to pass as `known`: variables named like secrets, and `.env` values that are more than a plain word."""
    named = {value for source in (environ, *dotenvs) for name, value in source.items() if is_secret_name(name)}
    return named | {
        value
        for dotenv in dotenvs
        for name, value in dotenv.items()
        if len(value) >= 8 and not value.isalpha() and not re.search(_PLAIN_SETTING, name)
    }


def _secrets(text: str, known: Iterable[str]) -> Iterator[tuple[int, int, str]]:
    for kind, pattern in _SHAPES:
        for found in re.finditer(pattern, text, re.ASCII):
            if not is_stand_in(found[1]):
                yield *found.span(1), kind
    for found in re.finditer(_ASSIGNMENT, text):
        value = found.lastgroup or "bare"
        if not is_stand_in(found[value]) and not (value == "bare" and _is_code(found)):
            yield *found.span(value), "password or key"
    for value in known:
        if len(value) >= MIN_KNOWN_LENGTH and value not in MASK:
            start = text.find(value)
            while start >= 0:
                yield start, start + len(value), "value from the environment"
                start = text.find(value, start + len(value))


def _is_code(assignment: re.Match[str]) -> bool:
    """`token = read_token()` and `password: str` are code; `PASSWORD=swordfish` is a setting."""
    name = assignment.string[assignment.start() : assignment.start("sign")]
    if name.isupper() and assignment["sign"] == "=":
        return False
    value = assignment["bare"]
    if "pass" in name.lower() and value.isalpha() and len(value) >= 8 and not value.lower().endswith("password"):
        return False
    return re.match(_CODE, value) is not None
