import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hermes_tui.gateways.mattermost.routing import command_in, mentions
from hermes_tui.gateways.mattermost.splitting import as_posts, without_pings
from tests.support.mattermost.notifications import EVERYBODY, mentioned

CALLS = [
    "@Hermes",
    "@hermes,",
    "@hermes...",
    "(@hermes)",
    "@hermes's",
    "cc:@hermes",
    "> @hermes",
    "_@hermes_",
    "@hermes: hi",
]
NO_CALLS = ["@hermes2", "@hermes-dev", "@hermes.bot", "me@hermes", "@hermes:hi", ":@hermes:", "hermes", "@all"]
IN_CODE = ["`@hermes`", "``a ` @hermes``", "```\n@hermes\n```", "~~~\n@hermes", "text\n\n    @hermes"]
PINGS = [
    "@channel",
    "@ALL!",
    "(@here)",
    "_@all_",
    "cc:@all.",
    "cc:@all-hands",
    "see.@here.now",
    r"\@all",
    "&#64;channel",
    "@&#104;ere",
    "&commat;all",
    "`@all",
]
FRAGMENTS = [
    *PINGS,
    *CALLS,
    *NO_CALLS,
    "`",
    "```",
    "\n",
    "\n\n",
    " ",
    "    ",
    "> ",
    "- ",
    "\\",
    "[",
    "](",
    ")",
    "é",
    "word",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join)
quick = settings(derandomize=True, max_examples=120, deadline=None, database=None)


def code_in(text):
    return [token.content for token in MarkdownIt().parse(text) if token.type == "fence"]


@pytest.mark.parametrize("text", CALLS + NO_CALLS + IN_CODE)
def test_a_mention_follows_the_servers_rules(text):
    assert mentions(text, "hermes") == ("@hermes" in mentioned(text)) == (text in CALLS)


@pytest.mark.parametrize("text", ["!btw is it?", " /btw is it?", "@hermes /btw is it?", "@Hermes: !BTW\nis it? "])
def test_every_way_to_type_a_command(text):
    assert command_in(text, "hermes") == ("btw", "is it?")


@pytest.mark.parametrize(
    "text", ["btw", "!!!", "![](a.png)", "@hermes /etc/hosts is odd", "@hermes2 /btw x", "so !btw x"]
)
def test_what_is_not_a_command(text):
    assert command_in(text, "hermes") is None


@pytest.mark.parametrize("text", PINGS)
def test_a_ping_is_split(text):
    assert mentioned(text) & EVERYBODY
    assert not mentioned(without_pings(text)) & EVERYBODY
    assert without_pings(text).replace("\u200b", "") == text


@pytest.mark.parametrize("text", ["`@all`", "```py\n@channel\n```", "@allison and @all-hands", "@alice"])
def test_code_and_other_names_are_left_alone(text):
    assert without_pings(text) == text


def test_a_backtick_in_an_address_opens_no_code():
    assert without_pings("https://example.com/` @all `\n```\n@all") == "https://example.com/` @\u200ball `\n```\n@all"


@quick
@given(texts, st.integers(40, 200))
def test_posts_fit_ping_nobody_and_lose_nothing(text, limit):
    posts = as_posts(text, limit)
    assert all(post.strip() and len(post) <= limit and not mentioned(post) & EVERYBODY for post in posts)
    sent = iter("".join(posts))
    assert all(character in sent for character in "".join(text.split()))


@pytest.mark.parametrize("fence", ["```python", "~~~", "````md"])
@pytest.mark.parametrize("margin", [("", ""), ("1. ", "   "), ("> ", "> ")])
def test_a_long_block_is_closed_and_opened_again(fence, margin):
    first, later = margin
    code = [f"    print({n})  # @all" if n % 7 else "" for n in range(1, 60)] + ["```"] * (fence != "```python")
    closer = fence.rstrip("pythonmd")
    text = "\n".join(["Before", "", first + fence, *(later + line for line in [*code, closer]), "", "After"])
    for limit in range(150, 180):
        posts = as_posts(text, limit)
        assert "".join(block for post in posts for block in code_in(post)) == "\n".join(code) + "\n"
        assert all(len(post) <= limit and "END" not in "".join(code_in(f"{post}\n\nEND")) for post in posts)
        assert all(post.count(fence) and post.count(later + closer) for post in posts if "print" in post)


def test_length_is_counted_in_code_points():
    assert as_posts("😀" * 100, 100) == ["😀" * 100]
    assert "".join(as_posts("😀" * 101, 100)) == "😀" * 101


def test_a_cut_prefers_the_end_of_a_paragraph():
    paragraphs = ["one\n" * 15 + "one", "two\n" * 15 + "two"]
    assert as_posts("\n\n".join(paragraphs), 100) == paragraphs
